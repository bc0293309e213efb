"""A tool's concurrency and rate limits, shared by every episode and event loop in the process."""

from __future__ import annotations

import asyncio
import threading
import time
import weakref
from collections import deque
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager

from rna.contracts.tool import Tool


class Gate:
    def __init__(self, concurrency: int | None, rate: float | None) -> None:
        self._free = float("inf") if concurrency is None else concurrency
        self._interval = 0 if rate is None else 1 / rate
        self._next_start = 0.0
        self._waiting: deque[Future[None]] = deque()
        self._lock = threading.Lock()

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        await self._acquire()
        try:
            with self._lock:
                start = max(self._next_start, time.monotonic())
                self._next_start = start + self._interval
            await asyncio.sleep(start - time.monotonic())
            yield
        finally:
            self._release()

    async def _acquire(self) -> None:
        with self._lock:
            if self._free > 0:
                self._free -= 1
                return
            turn: Future[None] = Future()
            self._waiting.append(turn)
        try:
            await asyncio.wrap_future(turn)
        except asyncio.CancelledError:
            if not turn.cancel():  # it was granted in the same moment
                self._release()
            raise

    def _release(self) -> None:
        with self._lock:
            while self._waiting:
                turn = self._waiting.popleft()
                if turn.set_running_or_notify_cancel():
                    turn.set_result(None)
                    return
            self._free += 1


_gates: weakref.WeakKeyDictionary[Tool, Gate] = weakref.WeakKeyDictionary()


def gate_of(tool: Tool) -> Gate | None:
    if tool.spec.concurrency is None and tool.spec.rate is None:
        return None
    return _gates.setdefault(tool, Gate(tool.spec.concurrency, tool.spec.rate))
