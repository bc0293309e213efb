"""Remembers what was computed from an immutable object, for as long as that object lives."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from typing import TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")


def once_per_object(compute: Callable[[Item], Value]) -> Callable[[Item], Value]:
    """Cache by identity. The value must not refer to its object, or neither is ever freed.

    A conversation is sent whole at every step, so work on each message would otherwise grow with
    the square of its length. `functools.lru_cache` cannot serve: messages have no hash, and it
    would keep their text in memory after the episode.
    """
    known: dict[int, tuple[Value, object]] = {}

    @functools.wraps(compute)
    def cached(item: Item) -> Value:
        if (found := known.get(key := id(item))) is None:
            found = known[key] = compute(item), weakref.ref(item, functools.partial(known.pop, key))
        return found[0]

    return cached
