"""Runs a sync tool off the event loop."""

from __future__ import annotations

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future

_alive: dict[str, Future[object]] = {}


async def in_thread(function: Callable[[], object], key: str) -> object:
    """A thread cannot be stopped, so a call under the same ``key`` waits for one that timed out.

    Each call has a daemon thread: a pool would make independent steps queue behind hung ones,
    and keep the process from exiting.
    """
    while (earlier := _alive.get(key)) is not None:
        await asyncio.wait([asyncio.wrap_future(earlier)])
    future: Future[object] = Future()
    future.set_running_or_notify_cancel()
    _alive[key] = future

    def run() -> None:
        try:
            try:
                result = function()
            finally:
                del _alive[key]
        except StopIteration as error:  # a future refuses to carry it
            future.set_exception(RuntimeError(f"StopIteration: {error}"))
        except BaseException as error:
            future.set_exception(error)
        else:
            future.set_result(result)

    context = contextvars.copy_context()
    threading.Thread(target=context.run, args=(run,), name="rna-tool", daemon=True).start()
    return await asyncio.wrap_future(future)
