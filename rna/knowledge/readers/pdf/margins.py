"""Running headers and footers, which are kept only where they first appear."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from rna.knowledge.readers.pdf.lines import Line
from rna.knowledge.readers.tables.cells import is_amount

Margin: TypeAlias = tuple[str, float]
"""A paragraph near a page's edge, and the height of the outermost line there."""

_SHARE_OF_PAGE = 0.15
_MOST_LINES = 4
_NUMBER = re.compile(r"(?<![\w.,])\d{1,4}(?![\w,]|\.\d)")
_BEFORE_PAGE_NUMBER = re.compile(r"(?:^|\n|\bpage|\bp\.|[|–-])[^\S\n]*+$", re.IGNORECASE)
_OUTER_NUMBER = re.compile(r"^\d{1,3} (?:\| )?(?=[A-Z])| \| [ivx]{1,6}$")
_MOST_FRONT_PAGES = 30


def margin_lines(lines: Sequence[Line], bottom: float, top: float) -> set[Line]:
    """Return the lines at the top and the bottom that a gap parts from the rest."""
    found: set[Line] = set()
    downward = sorted(lines, key=lambda line: -line.baseline)
    for edge, ordered in ((top, downward), (bottom, downward[::-1])):
        for count, line in enumerate(ordered[:_MOST_LINES], 1):
            if abs(line.baseline - edge) > (top - bottom) * _SHARE_OF_PAGE:
                break
            if count > 1 and _is_row(line) and len(ordered[count - 2].phrases) > 1:
                break
            inner = ordered[count] if count < len(ordered) else None
            gap = abs(inner.baseline - line.baseline) / line.size if inner else 9
            # A table's header is repeated on each page too, and each page needs it.
            in_table = inner is not None and len(inner.phrases) > 1 < len(line.phrases)
            if gap > (3.5 if in_table else 1.7):
                found.update(ordered[:count])
    return found


def _is_row(line: Line) -> bool:
    return len(line.phrases) > 1 and any(is_amount(phrase.text) for phrase in line.phrases)


def repeats(pages: Sequence[Sequence[Margin]]) -> set[tuple[int, Margin]]:
    """Return each margin line that an earlier page has too, with the index of its page."""
    keys = [
        (index, margin, set(_keys(margin, index)))
        for index, margins in enumerate(pages)
        for margin in margins
    ]
    counts = Counter(key for _, _, each in keys for key in each)
    fewest = 2 if len(pages) < 6 else 3
    seen: set[tuple[str, int]] = set()
    found = set()
    for index, margin, each in keys:
        if any(key in seen and counts[key] >= fewest for key in each):
            found.add((index, margin))
        seen |= each
    return found


def _keys(margin: Margin, index: int) -> Iterator[tuple[str, int]]:
    """A line repeats if it is the same but for one number, which must count the pages."""
    text, height = margin[0], round(margin[1] / 8)
    yield text, height
    # Pages may be missing, so a number before a long title need not count them exactly. A number
    # after the words may be a figure, such as a sum that is carried forward.
    if len(text.split()) > 4 and (rest := _OUTER_NUMBER.sub("", text, count=1)) != text:
        yield rest, height
    for number in _NUMBER.finditer(text[:300]):
        before, offset = text[: number.start()], int(number[0]) - index
        if abs(offset) <= _MOST_FRONT_PAGES or _BEFORE_PAGE_NUMBER.search(before):
            yield f"{before}<{offset}>{text[number.end() :]}", height
