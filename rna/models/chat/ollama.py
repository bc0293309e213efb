"""Keeps Ollama's window and output cap in force. Its server drops what exceeds the window."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rna.contracts.base import Json
from rna.errors import CallFailed
from rna.foundation.values import dumps
from rna.models.chat import tokens
from rna.models.chat.providers import package_of

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import BaseMessage

_SMALLEST_WINDOW = 8192
_ROOM_FOR_ERROR = 1.2  # plain English takes more than the estimate's four bytes a token
_LIMITS = ("num_ctx", "num_predict")


def is_ollama(model: BaseChatModel) -> bool:
    return package_of(model) == "langchain_ollama"


def with_bound_limits(model: BaseChatModel, bound: Mapping[str, Any]) -> BaseChatModel:
    """The model with the window and the cap that ``bind(options=...)`` gave it."""
    given = dict(bound.get("options") or {}) if is_ollama(model) else {}
    limits = {name: given[name] for name in _LIMITS if given.get(name)}
    return model.model_copy(update=limits) if limits else model


def require_room(
    model: BaseChatModel, prompt: Sequence[BaseMessage], tools: Sequence[Json]
) -> None:
    """Refuse a prompt that is plainly too long for the window that the application chose."""
    if not is_ollama(model) or not (window := getattr(model, "num_ctx", None)):
        return
    texts = [*(str(each.text) for each in prompt), *map(dumps, tools)]
    if (needed := sum(map(tokens.estimate, texts))) > window * _ROOM_FOR_ERROR:
        raise CallFailed(
            f"the prompt has about {needed:,} tokens, and Ollama would drop what exceeds "
            f"num_ctx={window}. Raise num_ctx, or leave it unset",
            billed=False,
        )


def never_truncating(model: Any) -> Any:
    """A copy whose server reports a prompt that does not fit, by its own exact count.

    The server also limits the window to what the model was trained on. Ollama's Python client has
    no argument for the request's ``truncate`` field, so it is added on the way out.
    """
    if not is_ollama(model) or not hasattr(model._async_client, "_request"):
        return model
    send, client = model._async_client._request, copy.copy(model._async_client)

    async def request(*args: Any, **options: Any) -> Any:
        return await send(*args, **options | {"json": options["json"] | {"truncate": False}})

    client._request = request
    model = model.model_copy()
    model._async_client = client
    return model


def with_room_for(model: BaseChatModel, needed: int) -> BaseChatModel:
    """The model with a window that holds so many tokens, unless it was given one."""
    if not is_ollama(model) or getattr(model, "num_ctx", None):
        return model
    # In powers of two, because the server loads the model again whenever the window changes.
    return model.model_copy(update={"num_ctx": max(_SMALLEST_WINDOW, 1 << needed.bit_length())})


def request_options(model: BaseChatModel, bound: Mapping[str, Any]) -> dict[str, Any]:
    """Bound ``options`` replace all of the model's own, so its limits are added to them."""
    if not is_ollama(model) or bound.get("options") is None:
        return dict(bound)
    limits = {name: getattr(model, name) for name in _LIMITS}
    return {**bound, "options": dict(bound["options"]) | limits}
