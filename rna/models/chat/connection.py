"""Sends one request to a LangChain chat model, and works out what it cost."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from rna.contracts.base import Json
from rna.contracts.budget import Cost
from rna.contracts.context import Metered
from rna.contracts.conversation import ChatMessage
from rna.episodes.journal import explain
from rna.errors import CallFailed
from rna.foundation.values import digest
from rna.models.chat import endings, ollama, providers, schemas, tokens, tool_calls
from rna.models.chat.failures import classified
from rna.models.chat.messages import Message
from rna.models.chat.pricing import Price, Usage, charge, worst_case
from rna.models.chat.replies import Reply, begins_in_thought
from rna.models.chat.wrappers import Unwrapped

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage, BaseMessage

OnText = Callable[[str | None], None]

_TOKENS_PER_MESSAGE = 48  # role markers, and the system prompt that some chat templates add


class ModelConnection:
    """The live side of a `Chat`. A replay has none."""

    def __init__(self, given: Unwrapped, name: str, max_tokens: int, price: Price | None) -> None:
        self.model: BaseChatModel = ollama.never_truncating(given.model)
        self._options, self._config = given.options, given.config
        self._name, self._max_tokens, self._price = name, max_tokens, price
        self._refused: set[str] = set()
        """The schemas that the provider has refused, which are not sent again."""

    def reservation(self, texts: Sequence[tokens.Counted], extra_tokens: int) -> Cost:
        """The most that a prompt of these texts, and its reply, can cost."""
        provider, _, model = self._name.partition(":")
        bound = extra_tokens + _TOKENS_PER_MESSAGE * len(texts) + sum(map(itemgetter(model), texts))
        tier = self._options.get("service_tier") or getattr(self.model, "service_tier", None)
        usage = Usage(
            input=bound, output=self._max_tokens, tier=tier if tier == "priority" else None
        )
        return Cost(
            usd=worst_case(usage, provider, model, self._price),
            input_tokens=bound,
            output_tokens=self._max_tokens,
            estimated=True,
        )

    async def complete(
        self,
        messages: Sequence[Message],
        shapes: Sequence[dict[str, Json]],
        reserve: Cost,
        *,
        constrain: bool,
    ) -> Metered:
        """The reply is constrained to the first of ``shapes`` that the provider can enforce."""
        constraint: dict[str, Any] = {}
        own_format = not self._options.keys().isdisjoint(schemas.OWN_FORMAT)
        if constrain and not own_format and digest(shapes) not in self._refused:
            constraint = next(
                filter(None, (schemas.options_for(self.model, s) for s in shapes)), {}
            )
        prompt = list(map(providers.to_langchain, messages))
        model, options = self._with_room(reserve, prompt)
        try:
            message = await model.ainvoke(prompt, self._config, **constraint, **options)
        except Exception as error:
            if (message := providers.cut_off_message(error)) is None:
                if constraint and schemas.is_refusal(error):
                    raise CallFailed(explain(error), code="unsupported", billed=False) from error
                raise classified(error) from error
        if not constrain:  # only this success shows that the schema was what the provider refused
            self._refused.add(digest(shapes))
        self._require_an_ending(message, streamed=False)
        return self._metered(message, prompt, reserve)

    async def converse(
        self,
        messages: Sequence[ChatMessage],
        tools: Sequence[dict[str, Json]],
        reserve: Cost,
        on_text: OnText | None,
    ) -> Metered:
        prompt = list(tool_calls.to_langchain(messages, self._name))
        model, options = self._with_room(reserve, prompt, tools)
        options = providers.with_cache_marks(model, prompt) | options
        # When `ainvoke` streams, it closes a call's unfinished JSON and keeps no trace of that.
        streams = on_text is not None or getattr(model, "streaming", None) is True
        model = model if streams else providers.never_streaming(model)
        try:
            if tools:
                model = model.bind_tools([{"type": "function", "function": t} for t in tools])
            if streams:
                message = await self._stream(model, prompt, options, on_text or (lambda _: None))
            else:
                message = await model.ainvoke(prompt, self._config, **options)
                self._require_an_ending(message, streamed=False)
        except CallFailed:
            raise
        except Exception as error:
            raise classified(error) from error
        calls = tool_calls.calls_in(message)
        native = tool_calls.native_form(message, self._name) if calls else None
        return self._metered(message, prompt, reserve, calls=calls, native=native)

    async def _stream(
        self, model: Any, prompt: list[BaseMessage], options: dict[str, Any], on_text: OnText
    ) -> AIMessage:
        chunks = []
        try:
            async for chunk in model.astream(prompt, self._config, **options):
                chunks.append(chunk)
                if text := str(chunk.text):
                    on_text(text)
            if not chunks:
                raise CallFailed("the stream ended before the reply did", code="transient")
            message: AIMessage = chunks[0] + chunks[1:] if chunks[1:] else chunks[0]
            self._require_an_ending(message, streamed=True)
        except BaseException:
            on_text(None)
            raise
        if endings.refusal_in(message):  # a fallback's reply may follow
            on_text(None)
        return message

    def _require_an_ending(self, message: AIMessage, *, streamed: bool) -> None:
        """Ollama's client reads a stream even when it is asked for a whole reply."""
        provider = providers.provider_of(self.model)
        if endings.has_failed(message):
            raise CallFailed("the provider failed in mid-reply", code="transient", billed=False)
        if endings.has_ending(message):
            return
        if (provider.streams_say_why and streamed) or ollama.is_ollama(self.model):
            raise CallFailed("the stream ended before the reply did", code="transient")
        if provider.package and not (message.content or message.tool_calls or _input(message)):
            raise CallFailed("the provider's reply held no message", code="transient", billed=False)

    def _with_room(
        self, reserve: Cost, prompt: Sequence[BaseMessage], tools: Sequence[Json] = ()
    ) -> tuple[Any, dict[str, Any]]:
        """The model for one request, and the options that go with it."""
        ollama.require_room(self.model, prompt, tools)
        # A reservation counts a token for each byte, and real text has at most half as many.
        model = ollama.with_room_for(self.model, reserve.input_tokens // 2 + self._max_tokens)
        return model, ollama.request_options(model, self._options)

    def _metered(
        self, message: AIMessage, prompt: Sequence[BaseMessage], reserve: Cost, **more: Any
    ) -> Metered:
        provider, _, model = self._name.partition(":")
        about = message.response_metadata
        responded = str(about.get("model_name") or about.get("model") or model)
        text = str(message.text)
        reported = message.usage_metadata
        if reported and _input(message):
            usage, estimated = Usage.reported(reported), False
            charged = charge(usage, provider, responded, self._price) or charge(
                usage, provider, model, self._price
            )
            usd, rates = charged or (None, None)
        else:
            read = sum(tokens.count(str(each.text), model) for each in prompt)
            usage, estimated = Usage(input=read, output=tokens.count(text, model)), True
            usd, rates = reserve.usd, None
        reply = Reply(
            text=text,
            model=responded,
            truncated=endings.is_cut_off(message),
            refusal=endings.refusal_in(message),
            max_tokens=self._max_tokens,
            begins_in_thought=begins_in_thought(text),
            usage=usage,
            price=rates,
            **more,
        )
        cost = Cost(
            usd=usd, input_tokens=usage.input, output_tokens=usage.output, estimated=estimated
        )
        return Metered(reply, cost)


def _input(message: AIMessage) -> int:
    return message.usage_metadata.get("input_tokens", 0) if message.usage_metadata else 0
