"""Hears what the old code's LangChain retrievers found and its models used."""

from __future__ import annotations

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from rna.contracts.budget import Cost
from rna.models.chat import Usage, charge

_UNKNOWN = Cost(usd=None, calls=1)


class Capture(BaseCallbackHandler):
    """It runs on the request path, so it only keeps references."""

    run_inline = True
    ignore_chain = True
    ignore_agent = True

    def __init__(self) -> None:
        self.documents: list[Any] | None = None
        self._retrievers: set[UUID] = set()
        self._models: dict[UUID, dict[str, Any]] = {}
        self._replies: list[tuple[dict[str, Any], LLMResult]] = []

    def on_retriever_start(self, *_: Any, run_id: UUID, **kwargs: Any) -> None:
        self._retrievers.add(run_id)

    def on_retriever_end(self, documents: Sequence[Any], **kwargs: Any) -> None:
        # What an inner retriever found and an outer one filtered out never reached the prompt.
        if kwargs.get("parent_run_id") not in self._retrievers:
            self.documents = [*(self.documents or ()), *documents]

    def on_chat_model_start(self, *_: Any, run_id: UUID, **kwargs: Any) -> None:
        self._models[run_id] = kwargs.get("metadata") or {}

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        self._replies.append((self._models.get(run_id, {}), response))

    def cost(self) -> Cost:
        """Its dollars are unknown unless every model reported its usage and has a known price."""
        return Cost.total([_cost(*reply) for reply in self._replies] or [_UNKNOWN])


def _cost(about: dict[str, Any], reply: LLMResult) -> Cost:
    messages = (getattr(one, "message", None) for each in reply.generations for one in each)
    reported = getattr(next(messages, None), "usage_metadata", None) or {}
    if reported.get("total_cost") == 0:  # LangChain's mark on a reply from its cache
        return Cost(calls=1)
    if "input_tokens" not in reported:
        return _UNKNOWN
    usage = Usage.reported(reported)
    priced = charge(usage, about.get("ls_provider", ""), about.get("ls_model_name", ""), None)
    usd = priced[0] if priced else None
    return Cost(usd=usd, input_tokens=usage.input, output_tokens=usage.output, calls=1)


capturing: ContextVar[Capture | None] = ContextVar("rna_capturing", default=None)
register_configure_hook(capturing, inheritable=True)
