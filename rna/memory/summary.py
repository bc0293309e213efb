"""Fits a conversation to a token budget by choosing words, never by rewriting them.

A model's paraphrase would be text that nobody said and nobody verified.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from rna.contracts.evidence import Recollection
from rna.models.chat import tokens

_LABEL_TOKENS = 12
_SENTENCE = re.compile(r"(?<=[.!?])\s+|\n+")
_STANDING = re.compile(
    r"\b(always|never|only|must|do not|don['’]t|from now on|remember|prefer|at most|no more than"
    r"|i am|i['’]m|i work|i live|we are|we['’]re|my \w+( \w+)? is"
    # What withdraws a constraint must last as long as it does.
    r"|actually|instead|no longer|any ?more|after all|switch|scrap|forget|disregard|ignore|stop)\b",
    re.IGNORECASE,
)


def standing(text: str) -> str:
    """The sentences in which a user sets a constraint or says something about themselves."""
    sentences = (each for each in _SENTENCE.split(text) if not each.rstrip().endswith("?"))
    return " ".join(filter(_STANDING.search, sentences))


def summarise(history: Sequence[Recollection], budget: int) -> list[Recollection]:
    """In order of priority: the last turn, standing constraints and actions, other recent turns."""
    newest_first = list(enumerate(history))[::-1]
    last_turn = [
        (at, _ending(each, budget // 4) if _size(each) > budget // 2 else each)
        for at, each in newest_first
        if each.episode_id == history[-1].episode_id
    ]
    lasting = [
        (
            at,
            each
            if each.role == "action"
            else each.model_copy(update={"text": standing(each.text)}),
        )
        for at, each in newest_first
        if each.role in ("user", "action")
    ]
    kept: dict[int, Recollection] = {}
    for candidates, share in ((last_turn, budget // 2), (lasting, budget), (newest_first, budget)):
        used = sum(map(_size, kept.values()))
        for at, each in candidates:
            growth = _size(each) - (_size(kept[at]) if at in kept else 0)
            if each.text and growth > 0 and used + growth <= share:
                kept[at], used = each, used + growth
    return [kept[at] for at in sorted(kept)]


def _ending(item: Recollection, room: int) -> Recollection:
    """As many of its last sentences as fit. A question usually follows what was pasted for it."""
    kept = ""
    for sentence in reversed(_SENTENCE.split(item.text)):
        longer = f"{sentence} {kept}".strip()
        if tokens.estimate(longer) + _LABEL_TOKENS > room:
            break
        kept = longer
    return item.model_copy(update={"text": kept})


def _size(item: Recollection) -> int:
    return tokens.estimate(item.text) + _LABEL_TOKENS
