"""Shows a value to a person who is about to decide on it."""

from __future__ import annotations

import json
import unicodedata


def exact(value: object) -> str:
    """JSON in which no character can hide."""
    return "".join(
        each if each == " " or unicodedata.category(each)[0] not in "CZ" else json.dumps(each)[1:-1]
        for each in json.dumps(value, ensure_ascii=False)
    )
