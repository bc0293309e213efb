"""Threads for blocking work, with less bookkeeping than an executor has."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import os
import queue
import threading
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")
_IDLE_SECONDS = 10


class Threads:
    """Daemons, so that a hung call cannot keep the process from exiting. Idle ones end."""

    def __init__(self, name: str, most: float = float("inf")) -> None:
        self._name, self._most = name, most
        self._reset()

    def _reset(self) -> None:
        self._pid = os.getpid()
        self._work: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._threads = self._unfinished = 0

    def run(self, function: Callable[..., T], *args: Any) -> asyncio.Future[T]:
        """The call is made, and runs to its end, even if the future is cancelled."""
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self.start(functools.partial(_settle, future), function, *args)
        return future

    def start(
        self,
        done: Callable[[Any, BaseException | None], None],
        function: Callable[..., object],
        *args: Any,
    ) -> None:
        """``done`` is called on this event loop, with the result or the error."""
        if self._pid != os.getpid():  # a forked child has none of its parent's threads
            self._reset()
        loop = asyncio.get_running_loop()

        def work() -> None:
            result = None
            error: BaseException | None = None
            try:
                result = function(*args)
            except StopIteration as raised:  # a future refuses to carry it
                error = RuntimeError(f"StopIteration: {raised}")
            except BaseException as raised:
                error = raised
            with self._lock:
                self._unfinished -= 1
            with contextlib.suppress(RuntimeError):  # the loop has closed, and nobody waits
                loop.call_soon_threadsafe(done, result, error)

        with self._lock:
            self._unfinished += 1
            if self._threads < min(self._unfinished, self._most):
                threading.Thread(target=self._serve, name=self._name, daemon=True).start()
                self._threads += 1
        self._work.put(work)

    def _serve(self) -> None:
        while True:
            try:
                self._work.get(timeout=_IDLE_SECONDS)()
            except queue.Empty:
                with self._lock:
                    if self._threads > self._unfinished:
                        self._threads -= 1
                        return


def _settle(future: asyncio.Future[Any], result: object, error: BaseException | None) -> None:
    if not future.cancelled():
        future.set_result(result) if error is None else future.set_exception(error)
