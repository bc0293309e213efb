"""Runs a sync tool off the event loop."""

from __future__ import annotations

import asyncio
import contextvars
from collections.abc import Callable

from rna.episodes.threads import Threads

# Unbounded: a limit would make independent steps queue behind hung ones.
_threads = Threads("rna-tool")
_alive: set[str] = set()


async def in_thread(function: Callable[[], object], key: str) -> object:
    """A thread cannot be stopped, so a call under the same ``key`` waits for one that timed out."""
    while key in _alive:
        await asyncio.sleep(0.02)
    _alive.add(key)

    def run() -> object:
        try:
            return function()
        finally:
            _alive.discard(key)

    return await _threads.run(contextvars.copy_context().run, run)
