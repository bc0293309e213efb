"""Takes a chat model out of LangChain's ``bind``, ``with_retry`` and ``with_fallbacks``.

Left in place, a retry or a fallback would make requests that nothing reserves or records. So rna
reads what each wrapper asks for, and does the same itself.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from rna.errors import InputError

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel


@dataclass(frozen=True)
class Unwrapped:
    """A bare model, and what its wrappers added: ``options`` go with every request."""

    model: BaseChatModel
    options: Mapping[str, Any] = field(default_factory=dict)
    config: Mapping[str, Any] = field(default_factory=dict)
    retries: int | None = None


def unwrap(given: object) -> list[Unwrapped]:
    """The model inside ``given``, and then its fallbacks in the order that they are tried."""
    from langchain_core.language_models import BaseChatModel
    from langchain_core.runnables import RunnableBinding, RunnableWithFallbacks
    from langchain_core.runnables.retry import RunnableRetry

    if isinstance(given, BaseChatModel):
        return [Unwrapped(given)]
    if isinstance(given, RunnableWithFallbacks):
        return [each for one in given.runnables for each in unwrap(one)]
    if not isinstance(given, RunnableBinding | RunnableRetry):
        raise InputError(
            f"A {type(given).__name__} is not a chat model. "
            "Pass 'provider:model' or a LangChain BaseChatModel."
        )
    if given.kwargs.get("tools") or given.kwargs.get("functions"):
        raise InputError(
            "The model already has tools bound, which rna could not permit or record. "
            "Pass it without bind_tools, and give the tools to Agent(tools=[...])."
        )
    retries = given.max_attempt_number - 1 if isinstance(given, RunnableRetry) else None
    return [
        replace(
            inner,
            options={**inner.options, **given.kwargs},
            config={**inner.config, **given.config},
            retries=inner.retries if retries is None else retries,
        )
        for inner in unwrap(given.bound)
    ]
