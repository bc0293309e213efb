"""Keeps a host's LangGraph configuration out of rna's own graph."""

from __future__ import annotations

import asyncio
import contextvars
from collections.abc import Coroutine
from typing import Any, TypeVar

from langchain_core.runnables.config import RunnableConfig, var_child_runnable_config

T = TypeVar("T")


def isolated(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """A task that keeps the caller's callbacks, and not its checkpointer, limits or thread."""
    context = contextvars.copy_context()
    host = var_child_runnable_config.get()
    if host:
        passed = RunnableConfig(
            callbacks=host.get("callbacks"),
            # LangGraph would otherwise stream the models' unverified tokens to the host's client.
            tags=[*host.get("tags", ()), "nostream"],
            metadata={
                key: value
                for key, value in host.get("metadata", {}).items()
                if not key.startswith(("langgraph_", "checkpoint_"))
            },
        )
        context.run(var_child_runnable_config.set, passed)
    return asyncio.create_task(work, context=context)
