"""The English in which an action is reported: "I have cancelled it", "It has been cancelled"."""

from __future__ import annotations

import re
from dataclasses import dataclass

_IRREGULAR = "sent|made|set|reset|put|paid|done|given|gave|taken|took|sold|bought|held|frozen|split"
_PARTICIPLE = rf"(?:[a-z]{{2,20}}ed|{_IRREGULAR}|withdrawn|undone|complete|successful)"
_ADVERBS = (
    r"(?:(?:[a-z]{2,20}ly|now|just|also|already|both|all|then|(?:gone|went) ahead and) ){0,3}"
)
_PASSIVE = re.compile(
    rf"(?P<perfect>(?: has| have|['’]s|['’]ve) {_ADVERBS}been)?(?(perfect)| (?:was|were|is|are))"
    rf" {_ADVERBS}(?P<verb>{_PARTICIPLE})\b"
)
_ACTIVE = re.compile(rf"\b(?:I|[Ww]e)(?: have|['’]ve)? {_ADVERBS}(?P<verb>{_PARTICIPLE})\b")
_FURTHER = re.compile(rf"\band {_ADVERBS}(?P<verb>{_PARTICIPLE})\b")
_ASIDE = re.compile(
    r"[,:(!?]|\.(?!\d)| (?:and|as|for|due|with|using|on|from|in|at|within|per|so)\b"
)
_MOST_WORDS = 8


@dataclass(frozen=True)
class Action:
    """``statement`` says what was done to what, without when, why or how."""

    statement: str
    verb: str | None = None
    own: bool = False
    """The assistant says that it did this itself."""
    perfect: bool = False


def actions(clause: str) -> list[Action]:
    """Each action whose verb can be found. "Enjoy your upgrade!" has none."""
    if found := _ACTIVE.search(clause):
        verbs = [found, *_FURTHER.finditer(clause, found.end())]
        return [
            Action(f"We {verb['verb']}{_object(clause, verb)}.", verb["verb"], True, True)
            for verb in verbs
        ]
    if found := _PASSIVE.search(clause):
        subject = _ASIDE.split(clause[: found.start()].rpartition(", ")[2])[0]
        verbs = [found, *_FURTHER.finditer(clause, found.end())]
        return [
            Action(
                f"{subject} was {verb['verb']}{_object(clause, verb)}.",
                verb["verb"],
                perfect=bool(found["perfect"]),
            )
            for verb in verbs
        ]
    return []


def _object(clause: str, verb: re.Match[str]) -> str:
    words = _ASIDE.split(clause[verb.end() :])[0].split()[:_MOST_WORDS]
    return "".join(f" {word}" for word in words)
