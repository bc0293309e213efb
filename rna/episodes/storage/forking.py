"""Lets a process fork while its threads use a SQLite store.

SQLite keeps the state of a file's locks in the process's memory. A child would inherit that state
without the locks or the threads that release them, so no connection may be open at a fork.
"""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_FORK_SECONDS = 10


class ForkGate:
    """Counts the connections in use. ``close_idle`` closes the others."""

    def __init__(self, close_idle: Callable[[], None]) -> None:
        self._close_idle = close_idle
        self.reset()
        with _registry:
            _gates.add(self)

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._in_use = 0

    @contextmanager
    def connection(self) -> Iterator[None]:
        with self._changed:
            self._in_use += 1
        try:
            yield
        finally:
            with self._changed:
                self._in_use -= 1
                self._changed.notify_all()

    def shut(self) -> None:
        self._changed.acquire()
        self._changed.wait_for(lambda: self._in_use <= 0, _FORK_SECONDS)
        self._close_idle()

    def reopen(self) -> None:
        self._changed.release()


_registry = threading.Lock()
_gates: weakref.WeakSet[ForkGate] = weakref.WeakSet()
_shut: list[ForkGate] = []


def _before() -> None:
    _registry.acquire()
    for gate in list(_gates):
        _shut.append(gate)
        gate.shut()


def _after(*, in_child: bool) -> None:
    while _shut:
        gate = _shut.pop()
        gate.reset() if in_child else gate.reopen()
    _registry.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before,
        after_in_parent=lambda: _after(in_child=False),
        after_in_child=lambda: _after(in_child=True),
    )
