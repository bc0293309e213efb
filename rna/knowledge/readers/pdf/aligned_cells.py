"""The cells of a table without lines, where gaps alone do not show where they end."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rna.knowledge.readers.pdf.lines import MARK, Line, Phrase, phrase_of
from rna.knowledge.readers.pdf.prose import WRAP
from rna.knowledge.readers.tables.cells import is_amount


def columns_under(phrase: Phrase, columns: Sequence[tuple[float, float]]) -> list[int]:
    return [n for n, (a, b) in enumerate(columns) if phrase.left < b and a < phrase.right]


def with_wrapped_cells(lines: Sequence[Line]) -> Iterator[Line]:
    """Join to each row the lines on which its cells go on.

    Word processors write a table cell by cell, so these lines come before the row's last cell in
    the file, and the next row comes after it.
    """
    index = 0
    while index < len(lines):
        row, end = lines[index], index + 1
        last = max(word.order for word in row.words)
        while (
            end < len(lines)
            and lines[end].order < last
            and _may_wrap(lines[end], lines[end - 1], row)
        ):
            end += 1
        if end > index + 1 and (end == len(lines) or lines[end].order > last):
            yield _joined(row, lines[index + 1 : end])
        else:
            yield from lines[index:end]
        index = end


def _may_wrap(line: Line, above: Line, row: Line) -> bool:
    spans = [(phrase.left, phrase.right) for phrase in row.phrases]
    return (
        0 < above.baseline - line.baseline < line.size * 1.5
        and len(line.phrases) < len(spans)
        and line.order > row.order
        and not MARK.fullmatch(line.words[0].text)
        and all(len(columns_under(p, spans)) == 1 and not is_amount(p.text) for p in line.phrases)
    )


def _joined(row: Line, rest: Sequence[Line]) -> Line:
    joined, cells = Line(row.words), list(row.phrases)
    spans = [(phrase.left, phrase.right) for phrase in cells]
    for phrase in (phrase for line in rest for phrase in line.phrases):
        (at,) = columns_under(phrase, spans)
        cells[at] = replace(cells[at], text=f"{cells[at].text}{WRAP}{phrase.text}")
    joined.phrases, joined.last_baseline = cells, rest[-1].baseline
    return joined


def with_cells_parted(lines: Sequence[Line], columns: Sequence[tuple[float, float]]) -> list[Line]:
    """Cut a phrase that spans columns at a word that starts exactly where other rows' cells do."""
    counts = Counter(round(phrase.left * 4) for line in lines for phrase in line.phrases[1:])
    starts = {start for start, count in counts.items() if count > 1}
    return [_parted(line, columns, starts) if line.phrases[1:] else line for line in lines]


def _parted(line: Line, columns: Sequence[tuple[float, float]], starts: set[int]) -> Line:
    wide = [phrase for phrase in line.phrases if len(columns_under(phrase, columns)) > 1]
    if not wide or line.last_baseline != line.baseline:
        return line
    own = {phrase.left for phrase in line.phrases}
    cuts = [
        index
        for index, word in enumerate(line.words)
        if word.left in own
        or (round(word.left * 4) in starts and any(p.left < word.left < p.right for p in wide))
    ]
    parted = Line(line.words)
    ends = itertools.pairwise([*cuts, len(line.words)])
    parted.phrases = [phrase_of(line.words[start:end]) for start, end in ends]
    return parted
