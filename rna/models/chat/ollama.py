"""Keeps Ollama's window and output cap in force. Its server drops what exceeds the window."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from rna.models.chat.providers import package_of

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

_SMALLEST_WINDOW = 8192
_LIMITS = ("num_ctx", "num_predict")


def is_ollama(model: BaseChatModel) -> bool:
    return package_of(model) == "langchain_ollama"


def with_bound_limits(model: BaseChatModel, bound: Mapping[str, Any]) -> BaseChatModel:
    """The model with the window and the cap that ``bind(options=...)`` gave it."""
    given = dict(bound.get("options") or {}) if is_ollama(model) else {}
    limits = {name: given[name] for name in _LIMITS if given.get(name)}
    return model.model_copy(update=limits) if limits else model


def with_room_for(model: BaseChatModel, tokens: int) -> BaseChatModel:
    """The model with a window that holds so many tokens, unless it was given one."""
    if not is_ollama(model) or getattr(model, "num_ctx", None):
        return model
    # In powers of two, because the server loads the model again whenever the window changes.
    return model.model_copy(update={"num_ctx": max(_SMALLEST_WINDOW, 1 << tokens.bit_length())})


def request_options(model: BaseChatModel, bound: Mapping[str, Any]) -> dict[str, Any]:
    """Bound ``options`` replace all of the model's own, so its limits are added to them."""
    if not is_ollama(model) or bound.get("options") is None:
        return dict(bound)
    limits = {name: getattr(model, name) for name in _LIMITS}
    return {**bound, "options": dict(bound["options"]) | limits}
