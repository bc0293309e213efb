"""The one way to call a chat model: reserved, recorded, priced and retried."""

from __future__ import annotations

import functools
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from rna.contracts.base import Json
from rna.contracts.budget import Cost
from rna.contracts.context import Context
from rna.contracts.conversation import ChatMessage
from rna.episodes.journal import RETRYABLE, Attempts
from rna.errors import CallFailed, InputError
from rna.foundation.memo import once_per_object
from rna.foundation.values import digest, dumps, to_json
from rna.models.chat import caps, ollama, providers, sdk_retries
from rna.models.chat.connection import ModelConnection, OnText
from rna.models.chat.messages import Media, Message
from rna.models.chat.pricing import Price
from rna.models.chat.replies import Reply
from rna.models.chat.tokens import Counted
from rna.models.chat.wrappers import Unwrapped, unwrap

if TYPE_CHECKING:
    from langchain_core.language_models import LanguageModelLike

Model: TypeAlias = "str | LanguageModelLike | Chat"

_DEFAULT_RETRIES = 2
_TOKENS_FOR_TOOLS = 600  # what a provider adds to a prompt to explain tool calling


class Chat:
    """A chat model with settings for calling it. It is accepted wherever a model is.

    Args:
        model: ``"provider:model"``, or a LangChain chat model. That may be wrapped by ``bind``,
            ``with_config``, ``with_retry`` or ``with_fallbacks``.
        max_tokens: The most tokens in one reply, which the budget reserves. By default it is the
            model's own setting, or 2,048, with room added for a model that reasons.
        timeout: Seconds to wait for each attempt.
        retries: How often to try again after a rate limit, a server's error or a timeout.
        price: Replaces the price from genai-prices, or gives one for a model that has none.
        fallback: Another model, which is tried when every attempt has failed or the model has
            declined the request.

    Raises:
        InputError: If the model cannot be set up, or a setting is out of range.

    Example:
        >>> Agent(Chat("openai:gpt-4.1", max_tokens=4000, fallback="openai:gpt-4.1-mini"))
    """

    def __init__(
        self,
        model: str | LanguageModelLike,
        *,
        max_tokens: int | None = None,
        timeout: float = 120,
        retries: int = _DEFAULT_RETRIES,
        price: Price | None = None,
        fallback: Model | None = None,
    ) -> None:
        if retries < 0 or timeout <= 0 or (max_tokens is not None and max_tokens < 1):
            raise InputError("timeout and max_tokens must be positive, and retries at least 0.")
        first, *others = (
            [Unwrapped(providers.load(model))] if isinstance(model, str) else unwrap(model)
        )
        self.fallback = None if fallback is None else Chat.of(fallback)
        for other in reversed(others):
            chat = Chat.__new__(Chat)
            chat._set_up(other, None, max_tokens, timeout, retries, None)
            chat.fallback, self.fallback = self.fallback, chat
        name = model if isinstance(model, str) else None
        self._set_up(first, name, max_tokens, timeout, retries, price)

    def _set_up(
        self,
        given: Unwrapped,
        name: str | None,
        max_tokens: int | None,
        timeout: float,
        retries: int,
        price: Price | None,
    ) -> None:
        options = dict(given.options)
        model = ollama.with_bound_limits(given.model, options)
        bound = [options.pop(key) for key in caps.OPTIONS if key in options]
        asked = max_tokens or next(filter(None, bound), None)
        self.name = name or providers.name_of(given.model, options)
        self.max_tokens: int = asked or caps.chosen_cap(model, options, by_name=bool(name))
        # Requests and calibrations are identified by the cap as it was declared. A cap that rna
        # chooses depends on LangChain's profiles, which an upgrade may change.
        declared = None if name else caps.declared_cap(model)
        self._declared_cap: int = asked or declared or caps.DEFAULT_MAX_TOKENS
        self.timeout = timeout
        wrapped = given.retries is not None and retries == _DEFAULT_RETRIES
        self.retries = given.retries or 0 if wrapped else retries
        self.price: Price | None = price or getattr(given.model, "rna_price", None)
        changes, options = caps.capped(model, options, self.max_tokens)
        model = providers.prepared(model, changes | sdk_retries.without_retries(model))
        options |= sdk_retries.request_options(model)
        self._connection: ModelConnection | None = ModelConnection(
            Unwrapped(model, options, given.config), self.name, self.max_tokens, self.price
        )

    @classmethod
    def of(cls, model: Model) -> Chat:
        """Return a `Chat` for any way of naming a model.

        Args:
            model: A `Chat` is returned as it is. Anything else gets the default settings.
        """
        return model if isinstance(model, Chat) else cls(model)

    @property
    def profile(self) -> Mapping[str, Json]:
        """What LangChain knows of the model: its window, and which media it accepts."""
        return (self._connection and self._connection.model.profile) or {}

    @property
    def window(self) -> int | None:
        """The most tokens that a prompt may have, if that is known."""
        own = getattr(self._connection and self._connection.model, "num_ctx", None)
        return own - self._declared_cap if own else self.profile.get("max_input_tokens")

    @property
    def calls_tools(self) -> bool:
        """Whether the model supports its provider's own tool calling."""
        return self._connection is not None and providers.can_bind_tools(self._connection.model)

    @property
    def names(self) -> tuple[str, ...]:
        """The model's name, and then those of its fallbacks."""
        return (self.name, *(self.fallback.names if self.fallback else ()))

    def settings(self) -> dict[str, Json]:
        """What an episode records about the model, from which `restore` rebuilds it."""
        return {
            "name": self.name,
            "max_tokens": self._declared_cap,
            "retries": self.retries,
            "fallback": self.fallback and self.fallback.settings(),
        }

    @classmethod
    def restore(cls, settings: Mapping[str, Json]) -> Chat:
        """Rebuild a recorded model for a replay. It asks for the same calls, and can make none.

        Args:
            settings: What `settings` returned.
        """
        chat = cls.__new__(cls)
        chat.name, chat.max_tokens = settings["name"], settings["max_tokens"]
        chat._declared_cap = chat.max_tokens
        chat.retries, chat.timeout = settings["retries"], 1
        chat.price, chat._connection = None, None
        chat.fallback = cls.restore(settings["fallback"]) if settings.get("fallback") else None
        return chat

    async def complete(
        self,
        context: Context,
        key: str,
        messages: Sequence[Message],
        *,
        schema: dict[str, Json] | None = None,
        closed_schema: dict[str, Json] | None = None,
    ) -> Reply:
        """Make one recorded call, and return the raw reply. Parse it with `Reply.parse`.

        Args:
            context: The position in the episode's record that the seam was given.
            key: A name for this call, unique within ``context``.
            messages: The prompt.
            schema: A JSON Schema to which the provider constrains the reply, if it can. The prompt
                must describe the same shape, since a provider that refuses is asked without it.
            closed_schema: Stands in for ``schema`` with a provider that cannot enforce an object
                whose fields are not listed.

        Raises:
            CallFailed: If every attempt and every fallback failed.
        """
        media = (part for each in messages for part in each.parts if isinstance(part, Media))
        shapes = [each for each in (schema, closed_schema) if each is not None]

        async def send(connection: ModelConnection, reserve: Cost, constrain: bool) -> object:
            with sdk_retries.one_request():
                return await connection.complete(messages, shapes, reserve, constrain=constrain)

        texts, extra = [each.text for each in messages], sum(map(providers.media_tokens, media))
        texts += [] if schema is None else [dumps(schema)]  # some providers put it in the prompt
        counted = list(map(Counted, texts))
        return await self._call(context.child(key), {"messages": messages}, counted, extra, send)

    async def converse(
        self,
        context: Context,
        key: str,
        messages: Sequence[ChatMessage],
        tools: Sequence[dict[str, Json]],
        *,
        recorded: int = 0,
        on_text: OnText | None = None,
    ) -> Reply:
        """Make one recorded call in which the model may ask for tools.

        Args:
            context: The position in the episode's record that the seam was given.
            key: A name for this call, unique within ``context``.
            messages: The whole conversation.
            tools: Each tool's ``name``, ``description`` and ``parameters``.
            recorded: How many of the first messages an earlier call has already recorded. They
                are stored as a digest, so that the record grows with the conversation's length.
            on_text: Streams the call. It gets each piece of text, and None if an attempt fails.

        Raises:
            CallFailed: If every attempt and every fallback failed.
        """
        request: dict[str, Json] = {"messages": list(map(_as_sent, messages[recorded:]))}
        request["digest"] = digest(["".join(map(_digest, messages[:recorded])), to_json(tools)])
        request |= {"after": recorded} if recorded else {"tools": [each["name"] for each in tools]}

        async def send(connection: ModelConnection, reserve: Cost, _: bool) -> object:
            with sdk_retries.one_request():
                return await connection.converse(messages, tools, reserve, on_text)

        texts = [*map(_counted, messages), *(Counted(dumps(each)) for each in tools)]
        extra = _TOKENS_FOR_TOOLS if tools else 0
        return await self._call(context.child(key), request, texts, extra, send)

    async def _call(
        self,
        here: Context,
        request: dict[str, Any],
        texts: Sequence[Counted],
        extra_tokens: int,
        send: Callable[[ModelConnection, Cost, bool], Awaitable[object]],
    ) -> Reply:
        connection = self._connection
        reserve = connection.reservation(texts, extra_tokens) if connection else Cost()
        attempts, constrain = Attempts(self.retries), True
        while True:
            try:
                recorded = await here.call(
                    attempts.key,
                    {"model": self.name, "max_tokens": self._declared_cap, **request},
                    functools.partial(send, connection, reserve, constrain)
                    if connection
                    else self._absent,
                    name=self.name,
                    reserve=reserve,
                    timeout=self.timeout,
                    wait=attempts.wait,
                )
                reply = Reply.model_validate(recorded)
                if reply.refusal is not None:
                    raise CallFailed(f"the request was declined ({reply.refusal})")
                return reply
            except CallFailed as failure:
                if failure.code == "unsupported" and constrain:
                    constrain = False
                    attempts.force()
                    continue
                if failure.code in RETRYABLE and attempts.again(failure):
                    continue
                if self.fallback is None:
                    raise CallFailed(f"{self.name}: {failure}", code=failure.code) from failure
            inside = here.child("fallback")
            return await self.fallback._call(inside, request, texts, extra_tokens, send)

    async def _absent(self) -> object:
        raise CallFailed(f"{self.name} was rebuilt from a record; name it again", billed=False)


def _as_sent(message: ChatMessage) -> dict[str, Json]:
    """The parts of a message that reach the model."""
    sent = {
        "role": message.role,
        "text": message.text,
        "calls": [{"id": c.id, "name": c.name, "args": c.args} for c in message.calls],
        "call_id": message.call_id,
        "failed": message.failed,
        "native": message.native,
    }
    return {key: value for key, value in sent.items() if value}


@once_per_object
def _digest(message: ChatMessage) -> str:
    return digest(_as_sent(message))


@once_per_object
def _counted(message: ChatMessage) -> Counted:
    return Counted(dumps(_as_sent(message)))
