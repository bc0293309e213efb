"""Finds and reports the differences between a replay and its record."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from rna.contracts.base import Frozen, Json
from rna.contracts.result import Result
from rna.foundation.alignment import Pairing, by_content, by_position
from rna.foundation.values import dumps

_MOST = 20
_ABSENT = "(absent)"
_FENCE = re.compile(r"^(\n?</?[a-z]+)-[0-9a-f]{8}\b")


class Difference(Frozen):
    """One value that differs between a record and a new run.

    Attributes:
        path: Where the value is, such as ``result.steps[0].args.item``.
        recorded: The recorded value, or ``"(absent)"``.
        now: The new value, or ``"(absent)"``.
    """

    path: str
    recorded: Json = None
    now: Json = None

    def __str__(self) -> str:
        before, after = dumps(self.recorded), dumps(self.now)
        alike = itertools.takewhile(bool, map(str.__eq__, before, after))
        start = max(0, sum(alike) - 30)

        def excerpt(text: str) -> str:
            return "…" * bool(start) + text[start : start + 120] + "…" * (len(text) > start + 120)

        return f"{self.path}: {excerpt(before)} → {excerpt(after)}"


class Divergence(Frozen):
    """The first point at which a replay did something other than what was recorded.

    Attributes:
        address: Where in the episode it happened.
        seam: The part of the agent that diverged, such as ``"planner"``.
        message: What happened, in words.
        differences: The values that differ, up to 20.
    """

    address: str
    seam: str
    message: str
    differences: tuple[Difference, ...] = ()

    def __str__(self) -> str:
        details = "".join(f"; {difference}" for difference in self.differences[:5])
        return f"at {self.address} ({self.seam}): {self.message}{details}"


class Replay(Frozen):
    """The report of running an episode again from its record.

    Attributes:
        episode_id: The episode that was replayed.
        identical: Whether the replay did exactly what was recorded.
        divergence: The first difference, if there was one.
        result: The replay's result. None if it diverged before the end, or the record has no end
            yet.
        finished: False if the record stops in mid-run. It was then followed as far as it goes.
        served_whole: The components and built-in tools that were not run again, because their code
            is absent or has changed. Their recorded results were used instead.
        playback: True if the record is from another version of the state machine, so that it was
            verified and read but not run.
    """

    episode_id: str
    identical: bool
    divergence: Divergence | None = None
    result: Result | None = None
    finished: bool = True
    served_whole: tuple[str, ...] = ()
    playback: bool = False


def differences(recorded: Json, now: Json, path: str = "") -> tuple[Difference, ...]:
    """Return the first few differences between two JSON values.

    The tags around a text in a prompt are named by its hash, so they change whenever it does. They
    are left out unless nothing else differs.
    """
    found = tuple(itertools.islice(_walk(recorded, now, path, by_position), 3 * _MOST))
    return _without_fences(found)[:_MOST]


def all_differences(first: Json, second: Json) -> tuple[Difference, ...]:
    """Return every difference. An item that was added to a list does not shift those after it."""
    return _without_fences(tuple(_walk(first, second, "", by_content)))


def _without_fences(found: tuple[Difference, ...]) -> tuple[Difference, ...]:
    return tuple(each for each in found if not _only_a_fence(each)) or found


def _only_a_fence(found: Difference) -> bool:
    before, after = found.recorded, found.now
    if not (isinstance(before, str) and isinstance(after, str)):
        return False
    return _FENCE.sub(r"\1", before) == _FENCE.sub(r"\1", after)


def _walk(recorded: Json, now: Json, path: str, pair: Pairing) -> Iterator[Difference]:
    if isinstance(recorded, dict) and isinstance(now, dict):
        for key in {**recorded, **now}:
            here = f"{path}.{key}" if path else key
            if key in recorded and key in now:
                yield from _walk(recorded[key], now[key], here, pair)
            else:
                yield Difference(
                    path=here, recorded=recorded.get(key, _ABSENT), now=now.get(key, _ABSENT)
                )
    elif isinstance(recorded, list) and isinstance(now, list):
        for left, right in pair(recorded, now):
            before = _ABSENT if left is None else recorded[left]
            after = _ABSENT if right is None else now[right]
            yield from _walk(before, after, f"{path}[{right if left is None else left}]", pair)
    elif type(recorded) is not type(now) or recorded != now:
        yield Difference(path=path, recorded=recorded, now=now)


def same(one: Json, other: Json) -> bool:
    """Equal as JSON, where 1, 1.0 and true are three values."""
    if isinstance(one, dict):
        return (
            isinstance(other, dict)
            and len(one) == len(other)
            and all(key in other and same(item, other[key]) for key, item in one.items())
        )
    if isinstance(one, list):
        return isinstance(other, list) and len(one) == len(other) and all(map(same, one, other))
    return type(one) is type(other) and bool(one == other)
