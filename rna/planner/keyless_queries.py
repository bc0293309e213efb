"""Queries made from a question and from what has been found so far, by rule."""

from __future__ import annotations

import re
from collections.abc import Sequence

from rna.contracts.evidence import Evidence
from rna.models.text import STOP_WORDS, terms

_ASKS = r"(?:who|whom|whose|what|when|where|which|why|how)\b"
_NEXT_QUESTION = re.compile(rf"(?<=\?)\s+|[,;]?\s+and\s+(?={_ASKS})", re.IGNORECASE)
_NAME = re.compile(r"[A-Z][\w'’-]+(?:\s+(?:(?:of|the|de|van|von)\s+)*[A-Z][\w'’-]+)*")


def parts(question: str) -> list[str]:
    """The questions within a compound one."""
    found = [part for part in _NEXT_QUESTION.split(question) if len(terms(part)) > 1]
    return found if len(found) > 1 else []


def follow_ups(question: str, evidence: Sequence[Evidence]) -> list[str]:
    """What the best passage leaves open, asked about the names that it brings in."""
    if not evidence:
        return []
    best = evidence[0]
    seen = set(terms(f"{best.title or ''} {best.section or ''} {best.text}"))
    words = [word for word in re.findall(r"\w+", question) if word.lower() not in STOP_WORDS]
    lacking = [word for word in words if not seen.issuperset(terms(word))]
    asked = set(terms(question))
    names = [name for name in _NAME.findall(best.text) if not asked.issuperset(terms(name))]
    return [" ".join([*lacking, *list(dict.fromkeys(names))[:8]])] if lacking and names else []
