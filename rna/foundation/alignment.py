"""Pairs the items of two lists for a comparison. None stands for an item that one list lacks."""

from __future__ import annotations

import difflib
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from rna.contracts.base import Json
from rna.foundation.values import dumps

Pair = tuple[int | None, int | None]
Pairing = Callable[[Sequence[Json], Sequence[Json]], Iterable[Pair]]
_MOST_COMPARISONS = 10_000
_WORD = re.compile(r"\w+")


def by_position(first: Sequence[Json], second: Sequence[Json]) -> Iterable[Pair]:
    return itertools.zip_longest(range(len(first)), range(len(second)))


def by_content(first: Sequence[Json], second: Sequence[Json]) -> Iterator[Pair]:
    """Leaves out the items that both lists have, and pairs the rest by how alike they are."""
    left, right = ([dumps(item) for item in side] for side in (first, second))
    if left == right:
        return
    for change, *bounds in difflib.SequenceMatcher(None, left, right).get_opcodes():
        removed, added = range(*bounds[:2]), range(*bounds[2:])
        if change == "equal":
            continue
        if len(removed) * len(added) > _MOST_COMPARISONS:
            yield from itertools.zip_longest(removed, added)
        else:
            yield from _most_alike({n: left[n] for n in removed}, {n: right[n] for n in added})


def _most_alike(first: dict[int, str], second: dict[int, str]) -> tuple[Pair, ...]:
    """The pairs, in order, that share the most words. Of equally good pairings, the earliest."""
    left, right = (
        [(n, set(_WORD.findall(text))) for n, text in side.items()] for side in (first, second)
    )
    best: dict[tuple[int, int], tuple[float, tuple[Pair, ...]]] = {}
    for row, column in itertools.product(range(len(left), -1, -1), range(len(right), -1, -1)):
        options: list[tuple[float, Pair, tuple[int, int]]] = []
        if row < len(left) and column < len(right):
            (one, words), (other, others) = left[row], right[column]
            likeness = (len(words & others) + 0.01) / (len(words | others) + 1)
            options.append((likeness, (one, other), (row + 1, column + 1)))
        if row < len(left):
            options.append((0, (left[row][0], None), (row + 1, column)))
        if column < len(right):
            options.append((0, (None, right[column][0]), (row, column + 1)))
        scored = ((gain + best[rest][0], (pair, *best[rest][1])) for gain, pair, rest in options)
        best[row, column] = max(scored, key=lambda each: each[0], default=(0, ()))
    return best[0, 0][1]
