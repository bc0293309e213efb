"""What differs between LangChain's chat models: names, retries, output caps and errors."""

from __future__ import annotations

import base64
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any

from pydantic import SecretStr

from rna.episodes.journal import explain
from rna.errors import CallFailed, InputError, import_extra
from rna.foundation.secrets import mark_secret
from rna.models.chat.messages import Media, Message

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage, BaseMessage

_EXTRAS = {
    "openai": "openai",
    "azure_openai": "openai",
    "anthropic": "anthropic",
    "ollama": "ollama",
}
CAP_FIELDS = ("max_tokens", "max_output_tokens", "num_predict", "max_new_tokens")
CAP_OPTIONS = (*CAP_FIELDS, "max_completion_tokens")
_CACHE_MARK = {"type": "ephemeral"}
_ERROR_IN_A_STREAM = re.compile(r"\b(APIError|\w*ServerError|IncompleteStreamError)\b")
_EMPTY_STREAM = ("No generation", "No data received")
_PROVIDER = re.compile(
    r"^(openai|azure\w*|anthropic\w*|ollama|google\w*|bedrock\w*|groq|together|fireworks|cohere"
    r"|mistralai|deepseek|xai|openrouter|huggingface|litellm):"
)
_SNAPSHOT = re.compile(r"([-@](\d{4}-\d\d-\d\d|\d{8}|\d{4}|latest|main)|:latest)$")


def load(name: str) -> BaseChatModel:
    """The LangChain model for ``provider:model``."""
    from langchain.chat_models import init_chat_model

    provider, colon, model = name.partition(":")
    if not (provider and colon and model):
        raise InputError(
            f"{name!r} names no provider. Write provider:model, such as openai:gpt-4.1-mini."
        )
    if provider in _EXTRAS:
        import_extra(f"langchain_{_EXTRAS[provider]}", _EXTRAS[provider], f"The model {name}")
    try:
        loaded: BaseChatModel = init_chat_model(model, model_provider=provider)
    except Exception as error:
        raise InputError(f"The model {name} cannot be set up: {explain(error)}") from error
    if provider == "anthropic" and not _has_anthropic_credentials(loaded):
        raise InputError(f"The model {name} has no key. Set ANTHROPIC_API_KEY.")
    return loaded


def _has_anthropic_credentials(model: Any) -> bool:
    client = model._async_client
    return any(getattr(client, name, None) for name in ("api_key", "auth_token", "credentials"))


def name_of(model: BaseChatModel, options: Mapping[str, Any] | None = None) -> str:
    """``options`` are those bound to the model, which can name another one."""
    params = model._get_ls_params(**options or {})
    provider = params.get("ls_provider") or model._llm_type
    return f"{provider}:{params.get('ls_model_name') or model.name or type(model).__name__}"


def package_of(model: BaseChatModel) -> str:
    """The LangChain integration that a model, or the class that it extends, comes from."""
    packages = [kind.__module__.partition(".")[0] for kind in type(model).__mro__]
    known = [each for each in packages if each.startswith("langchain_")]
    return next((each for each in reversed(known) if each != "langchain_core"), packages[0])


def can_bind_tools(model: BaseChatModel) -> bool:
    from langchain_core.language_models import BaseChatModel

    able = (model.profile or {}).get("tool_calling")
    return able is not False and type(model).bind_tools is not BaseChatModel.bind_tools


def with_cache_marks(model: BaseChatModel, messages: list[BaseMessage]) -> dict[str, Any]:
    """Marks the system prompt, and gives the options that mark the end of the conversation.

    Anthropic caches only what is marked. The other providers cache a repeated prefix unasked.
    """
    if package_of(model) != "langchain_anthropic":
        return {}
    if (first := messages[0]).type == "system":
        first.content = [{"type": "text", "text": first.content, "cache_control": _CACHE_MARK}]
    return {"cache_control": _CACHE_MARK}


def never_streaming(model: BaseChatModel) -> BaseChatModel:
    """Inside a host's ``astream_events``, ``ainvoke`` would stream and close unfinished JSON."""
    package = package_of(model)
    if package == "langchain_core" or not package.startswith("langchain_"):
        return model  # an application's own class may keep state, which a copy would lose
    return model.model_copy(update={"disable_streaming": True})


def cut_off_message(error: Exception) -> AIMessage | None:
    """OpenAI's client raises when a constrained reply reaches the cap. That reply was billed."""
    from langchain_core.messages import AIMessage

    if (completion := getattr(error, "completion", None)) is None:
        return None
    usage = completion.usage and {
        "input_tokens": completion.usage.prompt_tokens,
        "output_tokens": completion.usage.completion_tokens,
        "total_tokens": completion.usage.prompt_tokens + completion.usage.completion_tokens,
    }
    about = {"model_name": completion.model, "finish_reason": completion.choices[0].finish_reason}
    text = completion.choices[0].message.content or ""
    return AIMessage(text, usage_metadata=usage, response_metadata=about)


def same_model(one: str, other: str) -> bool:
    """Whether two names mean one model, whatever their provider, gateway prefix or snapshot."""
    one, other = (_SNAPSHOT.sub("", name.lower().rpartition("/")[2]) for name in (one, other))
    # A reply's name has no provider. In "llama3:8b" the colon sets off a tag, not a provider.
    if other == one.partition(":")[2] or one == other.partition(":")[2]:
        return True
    return _PROVIDER.sub("", one) == _PROVIDER.sub("", other)


def own_cap(model: BaseChatModel) -> int | None:
    """The output limit that the model was built with."""
    caps = (getattr(model, name) for name in CAP_FIELDS if name in model.model_fields_set)
    return next((cap for cap in caps if isinstance(cap, int) and cap > 0), None)


def prepared(model: BaseChatModel, max_tokens: int) -> BaseChatModel:
    """A copy with its output capped and its SDK's own retries, which nothing would record, off."""
    fields = type(model).model_fields
    for name in fields:
        if isinstance(value := getattr(model, name, None), SecretStr):
            mark_secret(value.get_secret_value())
    update: dict[str, Any] = {name: max_tokens for name in CAP_FIELDS if name in fields}
    if "max_retries" in fields:
        update["max_retries"] = 0
    if "stream_usage" in fields and "stream_usage" not in model.model_fields_set:
        update["stream_usage"] = True
    if (client := getattr(model, "root_async_client", None)) is not None:
        client = client.with_options(max_retries=0)
        update |= {"root_async_client": client, "async_client": client.chat.completions}
    elif hasattr(client := getattr(model, "async_client", None), "with_options"):
        update["async_client"] = client.with_options(max_retries=0)  # type: ignore[union-attr]
    if not update:
        return model
    copy = model.model_copy(update=update)
    for cached in ("_client_params", "_client", "_async_client"):
        copy.__dict__.pop(cached, None)
    return copy


def to_langchain(message: Message) -> BaseMessage:
    from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

    kind = {"system": SystemMessage, "user": HumanMessage, "assistant": AIMessage}[message.role]
    blocks: list[str | dict[str, Any]] = [
        {"type": "image", "base64": part.data, "mime_type": part.mime_type}
        if part.mime_type.startswith("image/")
        else {"type": "file", "base64": part.data, "mime_type": part.mime_type, "filename": "a.pdf"}
        for part in message.parts
        if isinstance(part, Media)
    ]
    built: BaseMessage = kind(
        [*blocks, {"type": "text", "text": message.text}] if blocks else message.text
    )
    return built


def media_tokens(media: Media) -> int:
    """A generous bound: providers scale an image down to a few thousand tokens a page."""
    pages = (
        1 if media.mime_type.startswith("image/") else base64.b64decode(media.data).count(b"/Page")
    )
    return 6000 * max(1, pages)


def classified(error: Exception) -> CallFailed:
    """A provider's error as a failure that says whether to retry, and whether it was billed."""
    message = explain(error)
    status = getattr(error, "status_code", None)
    if isinstance(status, int) and status >= 400:
        if status in (401, 403):
            message += " Check the provider's API key."
        headers = getattr(getattr(error, "response", None), "headers", None) or {}
        return CallFailed(
            message,
            code="transient" if status in (408, 409, 429) or status >= 500 else "error",
            retry_after=retry_after(headers.get("retry-after")),
            billed=False,
        )
    names = " ".join(
        kind.__name__ for each in (error, error.__cause__) for kind in type(each).__mro__
    )
    if "Timeout" in names:
        return CallFailed(message, code="timeout")
    if re.search("Connect|TransportError", names):
        # Only a connection that was never made is certain to have cost nothing.
        return CallFailed(message, code="transient", billed="ConnectError" not in names)
    # An error that comes after the status line has that line's status, or none.
    if isinstance(status, int) or _ERROR_IN_A_STREAM.search(names):
        return CallFailed(message, code="transient")
    if isinstance(error, ValueError) and str(error).startswith(_EMPTY_STREAM):
        return CallFailed(message, code="transient")
    return CallFailed(message)


def retry_after(header: str | None) -> float | None:
    """The seconds that a ``Retry-After`` header asks for."""
    if not header:
        return None
    if re.fullmatch(r"\d{1,9}(\.\d+)?", header):
        return float(header)
    try:
        return max(0.0, (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds())
    except (TypeError, ValueError):
        return None
