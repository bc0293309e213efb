"""How long a call waits for the store: less, once its episode is cancelled or out of time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

HURRIED_SECONDS = 3.0

_hurried: ContextVar[Callable[[], bool]] = ContextVar("rna_hurried", default=lambda: False)
_limit: ContextVar[float | None] = ContextVar("rna_store_limit", default=None)


@contextmanager
def hurried_when(condition: Callable[[], bool]) -> Iterator[None]:
    """Shorten the waits that begin in this context, from the moment that ``condition`` holds."""
    outer = _hurried.get()
    token = _hurried.set(lambda: condition() or outer())
    try:
        yield
    finally:
        _hurried.reset(token)


@contextmanager
def waiting_up_to(seconds: float) -> Iterator[None]:
    """Replace the store's own limit, for work that is known to be shorter or longer."""
    token = _limit.set(seconds)
    try:
        yield
    finally:
        _limit.reset(token)


def may_wait(waited: float, limit: float) -> bool:
    if waited >= (_limit.get() or limit):
        return False
    return waited < HURRIED_SECONDS or not _hurried.get()()
