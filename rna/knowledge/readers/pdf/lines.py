"""Groups words into lines and phrases, and puts the lines in reading order."""

from __future__ import annotations

import bisect
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from rna.knowledge.readers.outline import raised
from rna.knowledge.readers.pdf.words import Word

_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff]")
MARK = re.compile(r"[^\w$€£¥(#%]|\(?(?:\d{1,2}|[a-zA-Z]|[ivx]{2,4})[.)]|\.\d{1,2}")
"""A bullet or a list item's number."""
_CONTROL = re.compile("[\x00-\x1f]")
_CODE = re.compile(r"[A-Za-z)\]][=;{}_(]|/\*|\|\|")
_PHRASE_GAP = 0.75
_PROSE_WIDTH = 11


@dataclass(frozen=True)
class Phrase:
    """Words with no wide gap between them: a line of prose, or of a table's cell."""

    text: str
    left: float
    right: float
    bold: bool


class Line:
    """Words on one baseline, from left to right."""

    def __init__(self, words: Sequence[Word]) -> None:
        self.words = sorted(words, key=lambda word: word.left)
        main = max(words, key=lambda word: word.size * min(len(word.text), 2))
        self.baseline, self.size = main.baseline, main.size
        self.left, self.right = self.words[0].left, max(word.right for word in words)
        self.order = min(word.order for word in words)
        self.last_baseline = self.baseline
        """Lower than ``baseline`` for a row of a table whose cells go on over further lines."""

    @cached_property
    def is_code(self) -> bool:
        """Whether it has the signs of a program, in a font whose letters are equally wide."""
        first = self.words[0]
        pitch = (first.right - first.left) / len(first.text)
        if any(abs(w.right - w.left - pitch * len(w.text)) > 0.3 for w in self.words):
            return False
        text = "".join(word.text for word in self.words)
        return text.isascii() and len(self.words) > 1 and bool(_CODE.search(text))

    @cached_property
    def phrases(self) -> list[Phrase]:
        gaps = [b.left - a.right for a, b in itertools.pairwise(self.words)]
        if max(gaps, default=0) <= self.size * _PHRASE_GAP:
            return [phrase_of(self.words)]
        spaces = sorted(gap for gap in gaps if gap > self.size * 0.15)
        # Justified prose stretches all of its spaces alike.
        stretched = len(spaces) > 2 and spaces[-1] < min(spaces[0] * 1.7, self.size * 1.6)
        figures = sum(word.text[-1].isdigit() for word in self.words) * 2 >= len(self.words)
        widest = self.size * (1.6 if stretched and not figures else _PHRASE_GAP)
        cuts = [n for n, gap in enumerate(gaps, 1) if gap > widest]
        if len(self.words) > 3 and not figures:
            cuts = [n for n in cuts if gaps[n - 1] > self.size * 2 or not self._ends_clause(n - 1)]
        if (
            cuts[:1] == [1]
            and gaps[0] < self.size * (3 if cuts[1:] else 8)
            and self._opens_with_mark()
        ):
            del cuts[0]
        groups = (self.words[a:b] for a, b in itertools.pairwise([0, *cuts, len(self.words)]))
        return list(map(phrase_of, groups))

    @cached_property
    def text(self) -> str:
        """The whole line, with a bar at each gap that is wide enough to part two things."""
        if _RIGHT_TO_LEFT.search(self.phrases[0].text):
            return _text(self.words)
        parts = [self.phrases[0].text]
        for before, phrase in itertools.pairwise(self.phrases):
            figures = before.text[-1].isdigit() and phrase.text[0].isdigit()
            wide = phrase.left - before.right > self.size * 2 and not before.text.endswith(":")
            parts += [" | " if figures or (wide and not self.is_code) else " ", phrase.text]
        return "".join(parts)

    @cached_property
    def is_prose(self) -> bool:
        widest = max(phrase.right - phrase.left for phrase in self.phrases)
        return widest > self.size * _PROSE_WIDTH

    def _ends_clause(self, index: int) -> bool:
        """Justified prose has wider spaces after punctuation."""
        text = self.words[index].text
        return text[-1] in ".!?,;" and self.words[index + 1].text[0].isalpha()

    def _opens_with_mark(self) -> bool:
        return bool(MARK.fullmatch(self.words[0].text)) and not self.words[1].text[0].isdigit()


def phrase_of(words: Sequence[Word]) -> Phrase:
    return Phrase(_text(words), words[0].left, words[-1].right, all(word.bold for word in words))


def _text(words: Sequence[Word]) -> str:
    parts = [words[0].text]
    base = words[0]
    was_raised = False
    for (before, word), after in zip(itertools.pairwise(words), [*words[2:], None], strict=False):
        gap = (word.left - before.right) / max(word.size, before.size)
        spaced = gap > 0.18 or (gap > 0.05 and word.after_space and word.order > before.order)
        lift = (word.baseline - base.baseline) / base.size
        is_raised = lift > 0.15 and (word.size < base.size * 0.92 or lift > 0.25)
        text = word.text
        if is_raised and after and after.text[0] in "⁄/" and after.baseline < word.baseline:
            spaced = spaced or before.text[-1].isdigit()  # The numerator of 1 1/2.
        elif is_raised and not was_raised and not spaced:
            text = raised(text)
        elif not is_raised and before.text[-1].isdigit() and text[0].isdigit():
            spaced = spaced or abs(word.baseline - before.baseline) > word.size * 0.15
        if not is_raised and (word.size >= base.size * 0.92 or spaced):
            base = word
        was_raised = is_raised
        parts += [" " * spaced, text]
    text = "".join(parts)
    return "".join(_logical(parts)) if _RIGHT_TO_LEFT.search(text) else text


def _logical(parts: list[str]) -> Iterator[str]:
    """Put a line's words from right to left where they are in Arabic or Hebrew."""
    letters = "".join(filter(str.isalpha, "".join(parts)))
    mainly = len(_RIGHT_TO_LEFT.findall(letters)) * 3 > len(letters)
    strong = [n for n, part in enumerate(parts) if any(map(str.isalnum, part))]
    against = [n for n in strong if bool(_RIGHT_TO_LEFT.search(parts[n])) != mainly]
    rank = {n: at for at, n in enumerate(strong)}
    for _, run in itertools.groupby(enumerate(against), lambda pair: rank[pair[1]] - pair[0]):
        places = [n for _, n in run]
        parts[places[0] : places[-1] + 1] = parts[places[0] : places[-1] + 1][::-1]
    return reversed(parts) if mainly else iter(parts)


def lines_of(words: Sequence[Word]) -> list[Line]:
    """Return lines from top to bottom, or in the file's order where text is set in columns."""
    runs = [Line(run) for run in _runs(words)]
    runs.sort(key=lambda run: -run.baseline)
    gutters = _gutters(runs)
    rows: list[list[Line]] = []
    for run in runs:
        for row in reversed(rows[-6:]):
            if _is_level(row[0], run) and all(_may_join(each, run, gutters) for each in row[-20:]):
                row.append(run)
                break
        else:
            rows.append([run])
    lines = [Line([w for run in row for w in run.words]) if row[1:] else row[0] for row in rows]
    return sorted(lines, key=lambda line: line.order) if gutters else lines


def legible(words: Sequence[Word]) -> list[Word]:
    """Drop the lines whose font does not say which letters it draws."""
    if not _CONTROL.search("".join([word.text for word in words])):
        return list(words)
    kept: list[Word] = []
    for run in _runs(words):
        text = "".join(word.text for word in run)
        if len(text) < 6 or len(_CONTROL.findall(text)) * 2 < len(text):
            kept += run
    return kept


def _runs(words: Sequence[Word]) -> Iterator[list[Word]]:
    """Yield the words that the file writes one after another along a line."""
    run: list[Word] = []
    main = None
    for word in words:
        if main is not None:
            size, last = max(word.size, main.size), run[-1]
            gap = max(word.left - last.right, last.left - word.right)
            reach = 0.6 if gap < size * 0.6 else 0.25
            if abs(word.baseline - main.baseline) > size * reach or gap < -size:
                yield run
                run, main = [], None
        run.append(word)
        main = word if main is None or word.size > main.size else main
    if run:
        yield run


def _is_level(one: Line, other: Line) -> bool:
    small, large = sorted((one.size, other.size))
    touching = max(one.left - other.right, other.left - one.right) < small
    return abs(one.baseline - other.baseline) < large * (0.55 if touching else 0.3)


def _gutters(runs: Sequence[Line]) -> list[float]:
    """Find where columns begin: prose stands beside prose, or beside text that is not level."""
    single = [run for run in runs if len(run.phrases) < 3]
    beside: defaultdict[int, set[Line]] = defaultdict(set)
    for index, one in enumerate(single):
        for other in single[index + 1 : index + 5]:
            left, right = sorted((one, other), key=lambda run: run.left)
            drop = (one.baseline - other.baseline) / one.size
            prose = one.is_prose + other.is_prose
            if drop < 1 and left.right < right.left and prose + (0.12 < drop < 0.7) > 1:
                beside[round(right.left / 6)].add(right)
    return sorted(min(run.left for run in found) - 2 for found in beside.values() if len(found) > 2)


def _may_join(one: Line, other: Line, gutters: Sequence[float]) -> bool:
    left, right = sorted((one, other), key=lambda run: run.left)
    if right.left < left.right - 1:
        # One may fill a gap in the other, but text that is printed over text is not part of it.
        return not any(
            min(a.right, b.right) - max(a.left, b.left) > 1 for a in left.words for b in right.words
        )
    crosses = bisect.bisect(gutters, left.right) != bisect.bisect(gutters, right.left + 30)
    return not crosses or right.left - left.right < left.size * 0.5
