"""Runs a sync tool off the event loop."""

from __future__ import annotations

import asyncio
import contextvars
from collections.abc import Callable
from typing import Any

from rna.contracts.tool import ToolContext
from rna.foundation.thread_pool import Threads

# Unbounded: a limit would make independent steps queue behind hung ones.
_threads = Threads("rna-tool")
_alive: set[str] = set()


def alone(context: ToolContext[Any]) -> str | None:
    """The key under which a write must not overlap itself. A read's retry need not wait."""
    return context.idempotency_key if context.writes else None


async def in_thread(function: Callable[[], object], key: str | None) -> object:
    """A thread cannot be stopped, so a call under the same ``key`` waits for one that timed out."""
    if key is None:
        return await _threads.run(contextvars.copy_context().run, function)
    while key in _alive:
        await asyncio.sleep(0.02)
    _alive.add(key)

    def run() -> object:
        try:
            return function()
        finally:
            _alive.discard(key)

    return await _threads.run(contextvars.copy_context().run, run)
