"""Joins lines into paragraphs, and the words that the end of a line cut."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from rna.knowledge.readers.pdf.lines import MARK, Line
from rna.text.english.words import STOP_WORDS

WRAP = "\ue002"
"""Stands where a line ended only because it was full."""

_BROKEN = re.compile(rf"(?<![\w-])([\w-]{{0,40}}\w)-[{WRAP}\n](\w+)")
_UNSPACED = "\u3000-\u30ff\u4e00-\u9fff\uff00-\uffef"
_WRAP_IN_UNSPACED = re.compile(f"(?<=[{_UNSPACED}]){WRAP}(?=[{_UNSPACED}])")
_PREFIXES = ("non", "self", "well", "cross")
_ENDING = re.compile(r"[a-z]?(?:ing|tions?|sions?|ments?|ness|ity|ly|ous|ance|ence)")
_NARROWEST_PROSE = 10


def paragraphs_of(lines: Sequence[Line]) -> Iterator[str]:
    start = 0
    for index in range(1, len(lines) + 1):
        if index == len(lines) or _starts_paragraph(lines, index):
            yield _joined(lines[start:index])
            start = index


def _starts_paragraph(lines: Sequence[Line], index: int) -> bool:
    above, line = lines[index - 1], lines[index]
    if " | " in line.text or " | " in above.text or abs(line.size - above.size) > line.size * 0.15:
        return True
    drop = above.baseline - line.baseline
    if line.text[0].islower() and above.text[-1] not in ".!?:" and drop < line.size * 2.6:
        return False  # The sentence goes on, perhaps at the top of the next column.
    near = lines[max(index - 2, 0) : index + 2]
    drops = (near[n].baseline - near[n + 1].baseline for n in range(len(near) - 1))
    usual = min((each for each in drops if each > line.size * 0.8), default=drop)
    return not 0 < drop < min(usual * 1.3, line.size * 2.2)


def _joined(lines: Sequence[Line]) -> str:
    parts = [lines[0].text]
    wraps = False
    for index in range(1, len(lines)):
        near = lines[max(index - 4, 0) : index + 3]
        wraps = _wraps(lines[index - 1], lines[index], near, in_prose=wraps)
        parts += [WRAP if wraps else "\n", lines[index].text]
    return "".join(parts)


def _wraps(above: Line, line: Line, near: Sequence[Line], *, in_prose: bool) -> bool:
    """Whether a line goes on with the one above, and is not an item or a row of its own."""
    first, last = line.words[0], above.words[-1].text
    width = above.right - above.left
    if last.endswith("-") and last[-2:-1].isalnum() and len(above.words) > 2:
        return True
    if MARK.fullmatch(first.text) or width < above.size * _NARROWEST_PROSE:
        return False
    if above.is_code or line.is_code:
        return False
    if len(above.words) > 10 and last.isalpha() and first.text.islower() and first.text[1:]:
        return True
    edge = max(each.right for each in near if each.left < above.right)
    if above.right + (first.right - first.left) + above.size * 2 < edge:
        return False
    if not line.text[0].isascii() or line.text[0].islower() or last.endswith(","):
        return True
    if in_prose and len(above.words) > 7 and last.isalpha():
        return True  # Prose goes on before a name or a figure too.
    return len(above.words) > 5 and last.islower() and (last.isalpha() or last in STOP_WORDS)


class Hyphens:
    """Tells a real hyphen from one that only cuts a word, by the document's other words."""

    def __init__(self, texts: Iterable[str]) -> None:
        whole = "\n\n".join(texts).lower()
        self._known = set(re.findall(r"[\w-]+", _BROKEN.sub(" ", whole)))
        self._cuts_words = any(a + b in self._known for a, b in _BROKEN.findall(whole))

    def unwrapped(self, text: str) -> str:
        return _WRAP_IN_UNSPACED.sub("", _BROKEN.sub(self._word, text)).replace(WRAP, " ")

    def _word(self, cut: re.Match[str]) -> str:
        head, tail = cut[1], cut[2]
        if tail in ("and", "or"):
            return f"{head}- {tail}"
        if "\n" in cut[0] and not tail[0].islower():
            return cut[0]
        return f"{head}{'-' * self._is_real(head.lower(), tail)}{tail}"

    def _is_real(self, head: str, tail: str) -> bool:
        if not (head.isalpha() and tail.isalpha() and tail.islower()):
            return head + tail not in self._known or not tail.isalpha()
        if f"{head}-{tail}" in self._known or head + tail in self._known:
            return f"{head}-{tail}" in self._known
        if _ENDING.fullmatch(tail) and len(tail) != 4:
            return False
        # Where no word is seen to be cut, the program that set the text probably cuts none.
        return not self._cuts_words or head in _PREFIXES or {head, tail} <= self._known
