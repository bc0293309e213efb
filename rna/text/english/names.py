"""The names in a text, told by their capitals and quotation marks, and the rows they pick."""

from __future__ import annotations

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from rna.text.english.words import STOP_WORDS, sentences, stem, terms, words

_CAPITALISED = r"(?:[A-Z]\.\s?)*[^\W\d_a-zß-ÿ][\w'’&-]*"
_PARTICLE = r"(?:of|the|de|la|del|van|von|der|du|for|&)"
_NAME = re.compile(rf"(?<![\w-]){_CAPITALISED}(?: +(?:{_PARTICLE} +)*{_CAPITALISED})*")
_QUOTED = re.compile(r'["“]([^"“”]{2,60})["”]')
_JOINT = re.compile(r"(?<! ) +(?:of|for) +(?:the +)?")
_CODE = re.compile(r"(?<![\w-])(?:[^\W_]+-)*[^\W_]*\d[^\W_]*(?:-[^\W_]+)*")
_NEAR = 0.7
_BEFORE_A_NAME = re.compile(
    r"^(?:Give|Show|Find|Get|Call|Email)\b|\b(?:Mrs?|Ms|Miss|Dr|Prof)\b\.?|\b[A-Z]\."
)


def new_names(text: str, known: str = "") -> list[str]:
    """The names in ``text``, in order, but for those whose words are all in ``known``."""
    found = _QUOTED.findall(text)
    for name in _NAME.findall(text):
        found += [name, *_JOINT.split(name)]
    old = STOP_WORDS.union(words(known))
    trimmed = (_trimmed(name) for name in found)
    return list(dict.fromkeys(name for name in trimmed if not old.issuperset(words(name))))


def names_in(question: str) -> list[str]:
    """Its names. A capital at the start of a sentence does not make one."""
    starts = {question[start:end].split()[0] for start, end in sentences(question)}
    return [name for name in new_names(question) if name not in starts]


def initials_in(text: str) -> list[str]:
    """The short forms of its names, such as "EU" for "European Union"."""
    capitals = ([word[0] for word in name.split() if word[0].isupper()] for name in new_names(text))
    return ["".join(letters) for letters in capitals if len(letters) > 1]


def names_another(question: str, cells: Sequence[str]) -> bool:
    """Whether a row is a look-alike of the one asked about: INV-2099, and not INV-2090.

    Small models take one for the other, and are sure of it.
    """
    row = set(words(" ".join(cells)))
    for cell in cells:
        column, _, value = cell.partition(": ")
        alike = [words(key) for key in _look_alikes(question, column, value)]
        if alike and not any(map(row.issuperset, alike)):
            return True
    return False


def has_a_near_name(question: str, sentence: str, page: str) -> bool:
    """Whether it is about Dana Whitfield, when Dana Whitford is asked for and not on the page."""
    for asked in map(words, new_names(_BEFORE_A_NAME.sub("", question))):
        for said in map(words, new_names(sentence) if asked[1:] else ()):
            differing = [pair for pair in zip(asked, said, strict=False) if pair[0] != pair[1]]
            if len(asked) == len(said) and len(differing) == 1:
                ours, theirs = differing[0]
                near = SequenceMatcher(None, ours, theirs).ratio() >= _NEAR
                if near and min(len(ours), len(theirs)) > 2 and stem(ours) not in terms(page):
                    return True
    return False


def _look_alikes(question: str, column: str, value: str) -> list[str]:
    """What ``question`` names that could stand in this cell."""
    if value.isdecimal():
        label = re.escape(re.sub(r"(?i)[ _](?:id|no\.?|number)$", "", column))
        return re.findall(rf"(?i)\b{label} (?:id |no\.? |number |#)?(\d+)\b(?![.,]\d)", question)
    if _CODE.fullmatch(value):
        codes = _CODE.findall(question) if re.search(r"[A-Z]", value) else []
        return [code for code in codes if _shape(code) == _shape(value)]
    if not _NAME.fullmatch(value):
        return []
    parts = words(value)
    return [
        name
        for name in new_names(_BEFORE_A_NAME.sub("", question))
        if len(words(name)) == len(parts) > 1 and not set(parts).isdisjoint(words(name))
    ]


def _shape(code: str) -> str:
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]", "a", code))


def _trimmed(name: str) -> str:
    """Without the "The" that starts a sentence, or a possessive ending."""
    parts = re.sub(r"['’]s$", "", name).split()
    while parts and parts[0].lower() in STOP_WORDS:
        del parts[0]
    return " ".join(parts)
