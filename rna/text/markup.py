"""The words that a reader sees in Markdown, without link addresses and marks of emphasis.

A Markdown parser gives no positions within a line, and a quote must be traced back to its source.
Only marks that come in pairs at the edges of words are hidden, so "2*3*4" and "a_b_c" stay whole.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import lru_cache

_MARKED = tuple(
    re.compile(pattern)
    for pattern in (
        r"(!?\[)[^\[\]\n]{0,300}+(\]\((?:[^()\s]|\([^()\s]{0,100}+\)){0,2000}+"
        r"(?: \"[^\"\n]{0,200}+\")?\))",
        r"(?<![\w*])(\*{2,3}+)(?=[^\s*])(?:[^*\n]|\*(?!\*)|\n(?!\n)){1,1000}+(\*{2,3}+)",
        r"(?<![\w*])(\*)(?=[^\s*])[^*\n]{1,1000}+(?<!\s)(\*)(?![\w*])",
        r"(?<!\w)(_)(?=[^\s_])[^_\n]{1,1000}+(?<!\s)(_)(?!\w)",
        r"(?<!`)(`)[^`\n]{1,300}+(`)(?!`)",
        r"(</?(?:a|b|i|u|em|strong|span|code|mark)(?: \w+=[^<>\n]{0,2000}+)?>)",
    )
)


@dataclass(frozen=True)
class Visible:
    """``text`` is the source with its markup left out."""

    text: str
    _starts: tuple[int, ...]
    """Where each unbroken piece starts in ``text``."""
    _sources: tuple[int, ...]
    """Where the same pieces start in the source."""

    def in_source(self, start: int, end: int) -> tuple[int, int]:
        """The span of the source that shows as ``text[start:end]``."""
        first, last = (bisect_right(self._starts, at) - 1 for at in (start, end - 1))
        return (
            start - self._starts[first] + self._sources[first],
            end - self._starts[last] + self._sources[last],
        )

    def between(self, start: int, end: int) -> str:
        """What shows of the source from ``start`` to ``end``."""
        return self.text[self._shown_before(start) : self._shown_before(end)]

    def _shown_before(self, position: int) -> int:
        piece = bisect_right(self._sources, position) - 1
        limit = self._starts[piece + 1] if piece + 1 < len(self._starts) else len(self.text)
        return min(self._starts[piece] + position - self._sources[piece], limit)


@lru_cache(maxsize=32)
def visible(source: str) -> Visible:
    hidden = sorted(
        match.span(group)
        for pattern in _MARKED
        for match in pattern.finditer(source)
        for group in range(1, pattern.groups + 1)
    )
    pieces, starts, sources = [], [0], [0]
    for start, end in hidden:
        if start >= sources[-1]:
            pieces.append(source[sources[-1] : start])
            starts.append(starts[-1] + len(pieces[-1]))
            sources.append(end)
    return Visible("".join([*pieces, source[sources[-1] :]]), tuple(starts), tuple(sources))
