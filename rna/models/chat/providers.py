"""Loads and prepares LangChain's chat models, by the table in ``rna/foundation/providers.py``."""

from __future__ import annotations

import base64
import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pydantic import SecretStr

from rna.episodes.journal import explain
from rna.errors import InputError, import_extra
from rna.foundation.providers import Provider, provider_named, provider_with
from rna.foundation.secrets import mark_secret
from rna.models.chat.messages import Media, Message

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage, BaseMessage

_CACHE_MARK = {"type": "ephemeral"}


def load(name: str) -> BaseChatModel:
    """The LangChain model for ``provider:model``."""
    from langchain.chat_models import init_chat_model

    provider, colon, model = name.partition(":")
    if not (provider and colon and model):
        raise InputError(
            f"{name!r} names no provider. Write provider:model, such as openai:gpt-4.1-mini."
        )
    if extra := provider_named(provider).extra:
        import_extra(f"langchain_{extra}", extra, f"The model {name}")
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
    return _package_of(type(model))


@functools.lru_cache(maxsize=64)
def _package_of(model_class: type) -> str:
    packages = [kind.__module__.partition(".")[0] for kind in model_class.__mro__]
    known = [each for each in packages if each.startswith("langchain_")]
    return next((each for each in reversed(known) if each != "langchain_core"), packages[0])


def provider_of(model: BaseChatModel) -> Provider:
    """The row of the table that describes this model's client."""
    return provider_with(package_of(model))


def can_bind_tools(model: BaseChatModel) -> bool:
    from langchain_core.language_models import BaseChatModel

    able = (model.profile or {}).get("tool_calling")
    return able is not False and type(model).bind_tools is not BaseChatModel.bind_tools


def with_cache_marks(model: BaseChatModel, messages: list[BaseMessage]) -> dict[str, Any]:
    """Marks the system prompt, and gives the options that mark the end of the conversation.

    Anthropic caches only what is marked. The other providers cache a repeated prefix unasked.
    """
    if not provider_of(model).marks_cache:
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
    """OpenAI's client raises when a constrained reply is cut off or filtered. It was billed."""
    from langchain_core.messages import AIMessage

    if (completion := getattr(error, "completion", None)) is None:
        filtered = type(error).__name__ == "ContentFilterFinishReasonError"
        ending = {"finish_reason": "content_filter"}
        return AIMessage("", response_metadata=ending) if filtered else None
    usage = completion.usage and {
        "input_tokens": completion.usage.prompt_tokens,
        "output_tokens": completion.usage.completion_tokens,
        "total_tokens": completion.usage.prompt_tokens + completion.usage.completion_tokens,
    }
    about = {"model_name": completion.model, "finish_reason": completion.choices[0].finish_reason}
    text = completion.choices[0].message.content or ""
    return AIMessage(text, usage_metadata=usage, response_metadata=about)


def prepared(model: BaseChatModel, changes: Mapping[str, Any]) -> BaseChatModel:
    """A copy with these changes to its fields, which reports its usage when it streams."""
    fields = type(model).model_fields
    for name in fields:
        if isinstance(value := getattr(model, name, None), SecretStr):
            mark_secret(value.get_secret_value())
    update = dict(changes)
    if "stream_usage" in fields and "stream_usage" not in model.model_fields_set:
        update["stream_usage"] = True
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
