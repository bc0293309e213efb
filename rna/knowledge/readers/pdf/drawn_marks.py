"""Lines that are drawn to change what text says: strike-throughs and the bars of fractions."""

from __future__ import annotations

import bisect
import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from rna.knowledge.readers.pdf.letters import Box
from rna.knowledge.readers.pdf.lines import Line
from rna.knowledge.readers.pdf.words import Word

_MOST_RULES = 2000
_ONE_TERM = re.compile(r"[\w.,]++")


class _ByHeight:
    def __init__(self, words: Sequence[Word]) -> None:
        self._words = sorted((w for w in words if w.upright), key=lambda word: word.baseline)
        self._heights = [word.baseline for word in self._words]

    def between(self, low: float, high: float) -> list[Word]:
        start, end = bisect.bisect(self._heights, low), bisect.bisect(self._heights, high)
        return self._words[start:end]


def _level(rules: Sequence[Box]) -> list[tuple[float, float, float]]:
    """Return the left end, right end and height of each level line that is no side of a box."""
    corners = {
        (round((le + r) / 4) + dx, round(y / 2) + dy)
        for le, b, r, t in rules
        if r - le <= t - b
        for y in (b, t)
        for dx, dy in itertools.product((-1, 0, 1), repeat=2)
    }
    level = {(le, r, (b + t) / 2) for le, b, r, t in rules if r - le > t - b < 2}
    free = [e for e in level if corners.isdisjoint((round(x / 2), round(e[2] / 2)) for x in e[:2])]
    return sorted(free, key=lambda rule: (rule[1] - rule[0], rule))[:_MOST_RULES]


def without_struck(
    words: list[Word], rules: Sequence[Box], box_of: Callable[[int], Box]
) -> list[Word]:
    """Drop the letters that a line strikes out. ``box_of`` gives a letter's box by its index.

    Such a line starts and ends with its letters, unlike a grid that text happens to cross.
    """
    if not (level := _level(rules)):
        return words
    index, struck = _ByHeight(words), set[int]()
    for left, right, y in level:
        boxes = {
            at: box_of(at)
            for word in index.between(y - 12, y)
            if 0.18 < (y - word.baseline) / word.size < 0.45
            if word.left < right and left < word.right
            for at in range(word.order, word.order + len(word.text))
        }
        if under := {at: b for at, b in boxes.items() if left < (b[0] + b[2]) / 2 < right}:
            starts, bottoms, ends, tops = zip(*under.values(), strict=True)
            # It may run on over a space, but it does not stop in the middle of a letter.
            height, spares = tops[0] - bottoms[0], (min(starts) - left, right - max(ends))
            inside_word = (min(under) - 1 in boxes, max(under) + 1 in boxes)
            if all(
                -0.08 < spare / height < (0.08 if inside else 0.5)
                for spare, inside in zip(spares, inside_word, strict=True)
            ):
                struck.update(under)
    kept: list[Word] = []
    for word in words if struck else ():
        if text := "".join(c for at, c in enumerate(word.text, word.order) if at not in struck):
            kept.append(replace(word, text=text))
        elif kept and abs(word.left - kept[-1].right) < word.size:
            kept[-1].right = word.right - word.size * 0.05  # Or the gap would look like a column's.
    return kept if struck else words


def with_fractions(words: list[Word], rules: Sequence[Box]) -> list[Word]:
    """Write each fraction on the line of its equation, as (a + b)/2.

    A column's sum also has a figure on each side of a line, but no text runs up to that line.
    """
    if not (level := _level(rules)):
        return words
    index, used, made = _ByHeight(words), set[int](), list[Word]()
    for left, right, y in level:
        near = [w for w in index.between(y - 20, y + 16) if w.order not in used]
        beside = [
            word
            for word in near
            if 0.12 < (y - word.baseline) / word.size < 0.45
            and -0.1 < max(left - word.right, word.left - right) / word.size < 0.8
        ]
        if not beside:
            continue
        size, baseline = beside[0].size, beside[0].baseline
        inside = [w for w in near if left - 1 < w.left and w.right < right + 1]
        above = [word for word in inside if 0 < word.baseline - y < size * 1.1]
        below = [word for word in inside if size * 0.45 < y - word.baseline < size * 1.3]
        if above and below and _fit(Line(above), Line(below), left, right):
            orders = [word.order for word in (*above, *below)]
            text = f"{_grouped(Line(above))}/{_grouped(Line(below))}"
            # It gets a space on either side, so that 2 and 1/2 do not become 21/2.
            made.append(
                Word(text, left + size * 0.2, right - size * 0.2, baseline, size, min(orders))
            )
            used.update(orders)
    kept = [word for word in words if word.order not in used]
    return sorted([*kept, *made], key=lambda word: word.order) if made else words


def _fit(above: Line, below: Line, left: float, right: float) -> bool:
    """Whether both are centred on a bar that is as long as the longer of them."""
    centred = all(abs(e.left + e.right - left - right) < e.size for e in (above, below))
    return centred and min(above.left, below.left) - left < above.size * 0.6


def _grouped(part: Line) -> str:
    return part.text if _ONE_TERM.fullmatch(part.text) else f"({part.text})"
