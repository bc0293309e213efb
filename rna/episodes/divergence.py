"""Where a run and a record part ways."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from rna.contracts.base import Frozen, Json
from rna.contracts.result import Result
from rna.episodes.values import dumps

_MOST = 20
_ABSENT = "(absent)"
_FENCE = re.compile(r"^(\n?</?[a-z]+)-[0-9a-f]{8}\b")


class Difference(Frozen):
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
    address: str
    seam: str
    message: str
    differences: tuple[Difference, ...] = ()

    def __str__(self) -> str:
        details = "".join(f"; {difference}" for difference in self.differences[:5])
        return f"at {self.address} ({self.seam}): {self.message}{details}"


class Replay(Frozen):
    """The report of running an episode again from its record."""

    episode_id: str
    identical: bool
    divergence: Divergence | None = None
    result: Result | None = None
    """None when the replay diverged before an ending, or the record has none yet."""
    finished: bool = True
    """False when the record stops in mid-run. It was followed as far as it goes."""
    served_whole: tuple[str, ...] = ()
    """Seams and built-in tools that were not run, since their code is absent or has changed."""
    playback: bool = False
    """The record is of another machine version: it was verified and read, not run."""


def differences(recorded: Json, now: Json, path: str = "") -> tuple[Difference, ...]:
    """The first few. A fence's name changes with the text inside it, and is not worth a line."""
    found = tuple(itertools.islice(_walk(recorded, now, path), 3 * _MOST))
    return (tuple(each for each in found if not _only_a_fence(each)) or found)[:_MOST]


def _only_a_fence(found: Difference) -> bool:
    before, after = found.recorded, found.now
    if not (isinstance(before, str) and isinstance(after, str)):
        return False
    return _FENCE.sub(r"\1", before) == _FENCE.sub(r"\1", after)


def _walk(recorded: Json, now: Json, path: str) -> Iterator[Difference]:
    if isinstance(recorded, dict) and isinstance(now, dict):
        for key in {**recorded, **now}:
            here = f"{path}.{key}" if path else key
            if key in recorded and key in now:
                yield from _walk(recorded[key], now[key], here)
            else:
                yield Difference(
                    path=here, recorded=recorded.get(key, _ABSENT), now=now.get(key, _ABSENT)
                )
    elif isinstance(recorded, list) and isinstance(now, list):
        pairs = itertools.zip_longest(recorded, now, fillvalue=_ABSENT)
        for position, (before, after) in enumerate(pairs):
            yield from _walk(before, after, f"{path}[{position}]")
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
