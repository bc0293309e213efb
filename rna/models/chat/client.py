"""The one way to call a chat model: reserved, recorded, priced and retried."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from rna.contracts.base import Json
from rna.contracts.budget import Cost
from rna.contracts.context import Context, Metered
from rna.episodes.retries import RETRYABLE, Attempts
from rna.errors import CallFailed, InputError
from rna.models.chat import providers, tokens
from rna.models.chat.messages import Media, Message
from rna.models.chat.pricing import Price, Usage, charge, worst_case
from rna.models.chat.replies import Reply

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage

DEFAULT_MAX_TOKENS = 2048
_TOKENS_PER_MESSAGE = 48  # role markers, and the system prompt that some chat templates add
_CUT_OFF = {"length", "max_tokens", "max_output_tokens", "incomplete"}


class Chat:
    """A chat model and the terms of calling it. Accepted wherever a model is.

    ``model`` is ``"provider:model"`` or a LangChain chat model. ``price`` overrides, or stands
    in for, the one from genai-prices. ``fallback`` is tried when every attempt has failed.
    """

    def __init__(
        self,
        model: str | BaseChatModel,
        *,
        max_tokens: int | None = None,
        timeout: float = 120,
        retries: int = 2,
        price: Price | None = None,
        fallback: str | BaseChatModel | Chat | None = None,
    ) -> None:
        from langchain_core.language_models import BaseChatModel

        if not isinstance(model, str | BaseChatModel):
            raise InputError(
                f"A {type(model).__name__} is not a chat model. "
                "Pass 'provider:model' or a LangChain BaseChatModel."
            )
        if retries < 0 or timeout <= 0 or (max_tokens is not None and max_tokens < 1):
            raise InputError("timeout and max_tokens must be positive, and retries at least 0.")
        loaded = providers.load(model) if isinstance(model, str) else model
        own_cap = None if isinstance(model, str) else providers.own_cap(model)
        self.name = model if isinstance(model, str) else providers.name_of(model)
        self.max_tokens = max_tokens or own_cap or DEFAULT_MAX_TOKENS
        self.timeout = timeout
        self.retries = retries
        self.price: Price | None = price or getattr(loaded, "rna_price", None)
        self.fallback = None if fallback is None else Chat.of(fallback)
        self._model: BaseChatModel | None = providers.prepared(loaded, self.max_tokens)

    @classmethod
    def of(cls, model: str | BaseChatModel | Chat) -> Chat:
        return model if isinstance(model, Chat) else cls(model)

    @property
    def profile(self) -> Mapping[str, Json]:
        """What LangChain knows of the model: its window, and which media it accepts."""
        return getattr(self._model, "profile", None) or {}

    def settings(self) -> dict[str, Json]:
        return {
            "name": self.name,
            "max_tokens": self.max_tokens,
            "retries": self.retries,
            "fallback": self.fallback and self.fallback.settings(),
        }

    @classmethod
    def restore(cls, settings: Mapping[str, Json]) -> Chat:
        """One that asks for the same calls and can perform none, for replay."""
        chat = cls.__new__(cls)
        chat.name, chat.max_tokens = settings["name"], settings["max_tokens"]
        chat.retries, chat.timeout, chat.price, chat._model = settings["retries"], 1, None, None
        chat.fallback = cls.restore(settings["fallback"]) if settings.get("fallback") else None
        return chat

    async def complete(self, context: Context, key: str, messages: Sequence[Message]) -> Reply:
        """The reply, raw: parse it afterwards, so that a bad one is in the record too."""
        here = context.child(key)
        request = {"model": self.name, "max_tokens": self.max_tokens, "messages": messages}
        reserve = self._reservation(messages) if self._model is not None else Cost()
        attempts = Attempts(self.retries)
        while True:
            try:
                reply = await here.call(
                    attempts.key,
                    request,
                    functools.partial(self._invoke, messages, reserve),
                    name=self.name,
                    reserve=reserve,
                    timeout=self.timeout,
                    wait=attempts.wait,
                )
                return Reply.model_validate(reply)
            except CallFailed as failure:
                if failure.code in RETRYABLE and attempts.again(failure):
                    continue
                if self.fallback is None:
                    raise CallFailed(f"{self.name}: {failure}", code=failure.code) from failure
            return await self.fallback.complete(here, "fallback", messages)

    def _reservation(self, messages: Sequence[Message]) -> Cost:
        provider, _, model = self.name.partition(":")
        bound = sum(
            _TOKENS_PER_MESSAGE
            + tokens.upper_bound(message.text, model)
            + sum(providers.media_tokens(part) for part in message.parts if isinstance(part, Media))
            for message in messages
        )
        tier = "priority" if getattr(self._model, "service_tier", None) == "priority" else None
        usage = Usage(input=bound, output=self.max_tokens, tier=tier)
        return Cost(
            usd=worst_case(usage, provider, model, self.price),
            input_tokens=bound,
            output_tokens=self.max_tokens,
            estimated=True,
        )

    async def _invoke(self, messages: Sequence[Message], reserve: Cost) -> Metered:
        if self._model is None:
            raise CallFailed(f"{self.name} was rebuilt from a record; name it again", billed=False)
        try:
            message = await self._model.ainvoke(list(map(providers.to_langchain, messages)))
        except Exception as error:
            raise providers.classified(error) from error
        return self._metered(message, messages, reserve)

    def _metered(self, message: AIMessage, asked: Sequence[Message], reserve: Cost) -> Metered:
        provider, _, model = self.name.partition(":")
        about = message.response_metadata
        responded = str(about.get("model_name") or about.get("model") or model)
        endings = (
            about.get(key) for key in ("finish_reason", "stop_reason", "done_reason", "status")
        )
        text = str(message.text)
        reported = message.usage_metadata
        if reported and reported.get("input_tokens"):
            usage, estimated = Usage.reported(reported), False
            charged = charge(usage, provider, responded, self.price) or charge(
                usage, provider, model, self.price
            )
            usd, rates = charged or (None, None)
        else:
            prompt = sum(tokens.count(each.text, model) for each in asked)
            usage, estimated = Usage(input=prompt, output=tokens.count(text, model)), True
            usd, rates = reserve.usd, None
        reply = Reply(
            text=text,
            model=responded,
            truncated=any(str(ending).lower() in _CUT_OFF for ending in endings),
            usage=usage,
            price=rates,
        )
        cost = Cost(
            usd=usd, input_tokens=usage.input, output_tokens=usage.output, estimated=estimated
        )
        return Metered(reply, cost)
