"""The names in a text, told by their capitals and quotation marks."""

from __future__ import annotations

import re

from rna.models.text import STOP_WORDS, words

_CAPITALISED = r"(?:[A-Z]\.\s?)*[^\W\d_a-zß-ÿ][\w'’&-]*"
_PARTICLE = r"(?:of|the|de|la|del|van|von|der|du|for|&)"
_NAME = re.compile(rf"(?<![\w-]){_CAPITALISED}(?: +(?:{_PARTICLE} +)*{_CAPITALISED})*")
_QUOTED = re.compile(r'["“]([^"“”]{2,60})["”]')
_JOINT = re.compile(r" +(?:of|for) +(?:the +)?")


def new_names(text: str, known: str = "") -> list[str]:
    """The names in ``text``, in order, but for those whose words are all in ``known``."""
    found = _QUOTED.findall(text)
    for name in _NAME.findall(text):
        found += [name, *_JOINT.split(name)]
    old = STOP_WORDS.union(words(known))
    trimmed = (_trimmed(name) for name in found)
    return list(dict.fromkeys(name for name in trimmed if not old.issuperset(words(name))))


def _trimmed(name: str) -> str:
    """Without the "The" that starts a sentence, or a possessive ending."""
    parts = re.sub(r"['’]s$", "", name).split()
    while parts and parts[0].lower() in STOP_WORDS:
        del parts[0]
    return " ".join(parts)
