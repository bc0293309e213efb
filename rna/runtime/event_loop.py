"""The one background event loop behind the sync methods."""

from __future__ import annotations

import asyncio
import contextlib
import os
import threading
from collections.abc import AsyncGenerator, Coroutine, Iterator
from concurrent.futures import Future
from typing import Any, TypeVar

from rna.errors import InputError

T = TypeVar("T")

_lock = threading.Lock()
_loops: dict[int, asyncio.AbstractEventLoop] = {}  # by process, since a fork has no threads


def background_loop() -> asyncio.AbstractEventLoop:
    """This process's loop, which is started on first use."""
    with _lock:
        if os.getpid() not in _loops:
            loop = _loops[os.getpid()] = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name="rna-loop", daemon=True).start()
        return _loops[os.getpid()]


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Run ``work`` with the caller's context variables. Ctrl-C cancels it and lets it clean up."""
    loop = background_loop()
    if asyncio._get_running_loop() is loop:
        work.close()
        raise InputError("An async tool called a sync method of rna. Await its a… twin instead.")
    finished: Future[asyncio.Task[T]] = Future()
    tasks: list[asyncio.Task[T]] = []

    def start() -> None:
        tasks.append(loop.create_task(work))
        tasks[0].add_done_callback(finished.set_result)

    loop.call_soon_threadsafe(start)
    try:
        return finished.result().result()
    except BaseException:
        if not finished.done():
            loop.call_soon_threadsafe(lambda: tasks[0].cancel())
            finished.result()
        raise


def iterate(source: AsyncGenerator[T, None]) -> Iterator[T]:
    async def step() -> list[T]:
        with contextlib.suppress(StopAsyncIteration):
            return [await anext(source)]
        return []

    try:
        while taken := wait_for(step()):
            yield taken[0]
    finally:
        if (
            asyncio._get_running_loop() is background_loop()
        ):  # collected as garbage on the loop's own thread
            asyncio.ensure_future(source.aclose())  # noqa: RUF006
        elif threading.main_thread().is_alive():
            wait_for(source.aclose())
