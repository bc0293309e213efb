"""Sentences and words of English text, as the reasoner and the evaluator both need them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

_FUNCTION_WORDS = """
a about above after again all also although am an and any are as at be because been before being
below between both but by can cannot could did do does doing down during each either for from
further had has have having he her here hers him his how however i if in into is it its itself
just many may me might more most much must my neither no nor not of off on once only or other our
ours out over own per please s same shall she should so some such t than that the their theirs them
then there these they this those through to too under until up upon us very was we were what when
where whether which while who whom whose why will with within would yes you your yours
"""
_ABBREVIATIONS = """
al approx apr aug ave capt cf co col corp dec dept dr e.g est feb fig gen gov i.e inc jan jr lt
ltd mr mrs ms mt nov oct prof rep rev sen sep sept sgt sr st vol vs
"""
STOP_WORDS = frozenset(_FUNCTION_WORDS.split())
_ABBREVIATED = frozenset(_ABBREVIATIONS.split())

LIST_MARK = re.compile(r"\s*(?:[-*+•]|\(?\d{1,2}[.)])\s+")
_UNSPACED = r"\u0e01-\u0e30\u3040-\u30ff\u3400-\u9fff"
"""Thai, Japanese and Chinese, which a chat model reads: each character counts as a word."""
_WORD = re.compile(rf"\d+(?:[.,]\d+)*|[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+")
_STOP = re.compile(r"(?<![.!?])[.!?]++[\"'”’)\]*]*+\s++(?=[\"'“‘(\[*]*(\w))|[。！？]")
_PLURAL = re.compile(r"(?<=\w\w(?:ay|ey|al))s$")
_SUFFIX = re.compile(r"(?<=\w{3})(?:ations?|ings?|ments?|ions?|ie[sd]|ed|es|ly|al|(?<!s)s|e|y)$")


def sentences(text: str) -> list[tuple[int, int]]:
    """Where each sentence, heading, list item and table row starts and ends."""
    spans = []
    for start, end in _blocks(text):
        for stop in _STOP.finditer(text, start, end):
            if _ends_a_sentence(text, start, stop):
                spans.append(_trimmed(text, start, stop.end()))
                start = stop.end()
        spans.append(_trimmed(text, start, end))
    return [(start, end) for start, end in spans if _WORD.search(text, start, end)]


def words(text: str) -> list[str]:
    """Lower-case words and numbers, without accents."""
    if not text.isascii():
        decomposed = unicodedata.normalize("NFKD", text)
        text = "".join(char for char in decomposed if not unicodedata.combining(char))
    return _WORD.findall(text.casefold())


def terms(text: str) -> list[str]:
    """The stems of the words that carry meaning, in order."""
    return [stem(word) for word in words(text) if word not in STOP_WORDS]


@lru_cache(maxsize=16384)
def stem(word: str) -> str:
    if word[0].isdigit():
        digits = word.replace(",", "")
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    root = _SUFFIX.sub("", _PLURAL.sub("", word))
    return (root[:-1] if len(root) > 3 and root[-1] == root[-2] else root)[:7]


def denies(text: str) -> bool:
    """Whether it has a word of negation. The "t" is what is left of "isn't"."""
    return not {"no", "not", "t", "never", "cannot", "neither", "nor"}.isdisjoint(words(text))


def coverage(text: str, within: str) -> float:
    """The share of the terms of ``text`` that ``within`` has. Nothing is always covered."""
    wanted = set(terms(text))
    return len(wanted.intersection(terms(within))) / len(wanted) if wanted else 1.0


def _blocks(text: str) -> Iterator[tuple[int, int]]:
    """Lines, with those that were only wrapped joined up again."""
    start = position = 0
    previous = ""
    for line in text.splitlines(keepends=True):
        if not _continues(previous.strip(), line):
            yield start, position
            start = position
        previous, position = line, position + len(line)
    yield start, position


def _continues(previous: str, line: str) -> bool:
    if not previous or not line.strip() or LIST_MARK.match(line):
        return False
    if previous[0] == "#" or line[0] == "#" or "|" in previous or "|" in line:
        return False
    return line.lstrip()[0].islower() or (len(previous) >= 60 and previous[-1] not in ".!?:")


def _ends_a_sentence(text: str, start: int, stop: re.Match[str]) -> bool:
    if stop[1] is None:
        return True
    if stop[1].islower() or LIST_MARK.fullmatch(text, start, stop.end()):
        return False
    if not stop[0].startswith("."):
        return True
    before = text[max(start, stop.start() - 12) : stop.start()]
    last = re.split(r"[\s(]", before)[-1]
    if last.lower() in ("no", "ca", "c", "p", "pp") and stop[1].isdigit():
        return False
    return last.lower() not in _ABBREVIATED and not re.fullmatch(r"(?:[A-Z]\.)*[A-Z]", last)


def _trimmed(text: str, start: int, end: int) -> tuple[int, int]:
    piece = text[start:end]
    return start + len(piece) - len(piece.lstrip()), start + len(piece.rstrip())
