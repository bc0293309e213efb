"""Chooses a model's output cap, and makes the cap that was reserved the one that holds."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from rna.models.chat.providers import package_of, provider_of

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

DEFAULT_MAX_TOKENS = 2048
REASONING_MAX_TOKENS = 16_384
_FILLED_WITHOUT_A_PROFILE = 4096
_FIELDS = ("max_tokens", "max_output_tokens", "num_predict", "max_new_tokens")
OPTIONS = (*_FIELDS, "max_completion_tokens")
_PASSED_ON = ("model_kwargs", "extra_body", "additional_model_request_fields")
"""Fields whose contents a client adds to each request, over its own settings."""
_THINKING = ("thinking", "reasoning", "reasoning_effort", "thinking_budget", "thinking_level")
_OFF = (False, "none", "disabled")
_OPENAI_HOSTS = ("api.openai.com", ".azure.com")
_OPENAI_MODEL = re.compile(r"(ft:)?(gpt-\d|o\d|chatgpt|codex)")
_REASONING_MODEL = re.compile(r"\b(gpt-5|o[134]\b|gemini-2\.5|deepseek-r)")
"""Older models that reason, whose profiles LangChain no longer has."""


def declared_cap(model: BaseChatModel) -> int | None:
    """The output limit in the model's own field, whoever put it there."""
    return _first(
        {name: getattr(model, name) for name in _FIELDS if name in model.model_fields_set}
    )


def chosen_cap(model: BaseChatModel, options: Mapping[str, Any], *, by_name: bool) -> int:
    """The cap that the application gave the model, or else one that suits the model."""
    settings = _settings(model, options)
    most = (model.profile or {}).get("max_output_tokens")
    own, thinking = declared_cap(model), _thinking_tokens(model, settings)
    # Without a profile, the client fills in a cap that applications often choose themselves too.
    filled = most or (_FILLED_WITHOUT_A_PROFILE if thinking else None)
    if by_name or (provider_of(model).fills_cap and own == filled):
        own = None
    passed = {name: value for name, value in settings.items() if name not in _FIELDS}
    if cap := _first(_passed_on(model, options)) or _first(passed) or own:
        return cap
    if getattr(model, "num_ctx", None):  # the reply shares a window that the application chose
        return DEFAULT_MAX_TOKENS
    cap = DEFAULT_MAX_TOKENS + thinking
    return min(cap, most) if most and cap > DEFAULT_MAX_TOKENS else cap


def _first(settings: Mapping[str, Any]) -> int | None:
    caps = (settings.get(name) for name in OPTIONS)
    return next((cap for cap in caps if isinstance(cap, int) and cap > 0), None)


def _passed_on(model: BaseChatModel, options: Mapping[str, Any]) -> dict[str, Any]:
    parts = (options.get(name) or getattr(model, name, None) or {} for name in _PASSED_ON)
    return {key: value for part in parts for key, value in part.items()}


def _settings(model: BaseChatModel, options: Mapping[str, Any]) -> dict[str, Any]:
    fields = {name: getattr(model, name, None) for name in (*_THINKING, *OPTIONS)}
    return fields | _passed_on(model, options) | dict(options)


def _thinking_tokens(model: BaseChatModel, settings: Mapping[str, Any]) -> int:
    """Room for reasoning, which counts towards the cap."""
    usual = REASONING_MAX_TOKENS - DEFAULT_MAX_TOKENS
    for asked in (settings[name] for name in _THINKING if settings.get(name) is not None):
        if isinstance(asked, Mapping):
            inner = ("budget_tokens", "max_tokens", "effort", "type", "enabled")
            asked = next((asked[key] for key in inner if key in asked), True)
        if asked in _OFF:
            return 0
        return asked if type(asked) is int and asked > 0 else usual
    # Claude reasons only when it is asked to, whoever hosts it.
    name = str(model._get_ls_params().get("ls_model_name"))
    unasked = provider_of(model).thinks_unasked and "claude" not in name
    able = (model.profile or {}).get("reasoning_output", _REASONING_MODEL.search(name))
    return usual if unasked and able else 0


def capped(
    model: BaseChatModel, options: Mapping[str, Any], cap: int
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The fields to change, and the options to send, so that ``cap`` is the request's only cap."""
    fields = type(model).model_fields
    own = [name for name in _FIELDS if name in fields]
    update: dict[str, Any] = dict.fromkeys(own, cap)
    if "max_completion_tokens" in fields:
        update["max_completion_tokens"] = None if own else cap
    sent = dict(options)
    for name in _PASSED_ON:
        for holder, given in ((update, getattr(model, name, None)), (sent, options.get(name))):
            if given and not given.keys().isdisjoint(OPTIONS):
                # A client with no field for the cap can take it only where it was given.
                changed = {key: cap if key in OPTIONS else given[key] for key in given}
                holder[name] = {k: v for k, v in changed.items() if not (own and k in OPTIONS)}
    if _is_another_server(model, options):
        update["max_tokens"] = None
        body = sent.get("extra_body") or update.get(
            "extra_body", getattr(model, "extra_body", None)
        )
        sent["extra_body"] = {**(body or {}), "max_tokens": cap}
    return update, sent


def _is_another_server(model: Any, options: Mapping[str, Any]) -> bool:
    """Whether OpenAI's client talks to a server that may know only the older ``max_tokens``.

    Ollama ignores ``max_completion_tokens``, and OpenAI's own reasoning models refuse the other.
    """
    if package_of(model) != "langchain_openai" or hasattr(model, "azure_endpoint"):
        return False
    if model._use_responses_api({**model.model_kwargs, **options}):
        return False
    host = urlsplit(str(getattr(model.root_async_client, "base_url", ""))).hostname
    name = options.get("model", model.model_name).rpartition("/")[2]
    return bool(host and not host.endswith(_OPENAI_HOSTS) and not _OPENAI_MODEL.match(name))
