"""The placeholders that redaction has put into an episode, which no write may be given.

A hook is any function from text to text, so its placeholders are learnt from what it does. They are
stored with the event in which they first stand, so that another process knows them too.
"""

from __future__ import annotations

import itertools
import re
from collections import Counter

from rna.contracts.base import Json
from rna.episodes.journal.events import Record
from rna.foundation import addresses
from rna.foundation.secrets import MASK
from rna.foundation.values import map_text

_LABEL = re.compile(r"[\[<][\w :#*-]{1,60}[\]>]")
# A word of one or two characters is too common to be taken for a placeholder.
_WORD = re.compile(r"""[^\s"'`,;:.!?()\[\]{}<>=/\\&|@-]{3,}""")
_LABEL_OR_WORD = re.compile(f"{_LABEL.pattern}|{_WORD.pattern}")


def _tokens(value: Json, pattern: re.Pattern[str] = _LABEL_OR_WORD) -> Counter[str]:
    found = Counter[str]()

    def count(text: str) -> str:
        found.update(pattern.findall(text))
        return text

    map_text(value, count)
    return found


def introduced(original: Json, redacted: Json) -> dict[str, Json]:
    """What to add to an event's data: the placeholders that redacting ``original`` brought in."""
    if redacted is original or redacted == original:
        return {}
    new = sorted((_tokens(redacted) - _tokens(original)).keys() - {MASK})
    return {"placeholders": new} if new else {}


def placeholders_of(record: Record, before: str | None = None) -> set[str]:
    """Those of the episode and of its thread, as they were known before an address was reached."""
    found: set[str] = set()
    for event in itertools.takewhile(lambda each: each.address != before, record.events):
        found.update(event.data.get("placeholders", ()))
        if event.address == addresses.RECALL_PLACEHOLDERS:
            found.update(event.data.get("result", ()))
    return found


def placeholders_in(value: Json, known: set[str]) -> list[str]:
    """Those of the ``known`` placeholders that stand in ``value``, bare or in brackets."""
    return sorted(known.intersection(_tokens(value, _LABEL) + _tokens(value, _WORD)))
