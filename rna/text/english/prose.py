"""Turns an answer that came with no claims, such as another system's, into claims."""

from __future__ import annotations

import re

from rna.text.english.words import LIST_MARK, terms
from rna.text.statements import is_json, statements

OPENING_YES_OR_NO = re.compile(r"(yes|no)(?:[,.;:!—]\s*|\s*$)", re.IGNORECASE)

# What an assistant says about its own answer or about its sources claims nothing of the world.
_FRAMING = re.compile(
    r"^(?:(?:yes|no), )?(?:(?:sure|certainly|of course|okay)\b[,!.]?\s*)?"
    r"(?:(?:based on|according to) (?:the )?(?:\w+ ){0,3}"
    r"(?:passages?|context|information|data|documents?|sources?|text|article)\b[^,:]{0,30}[,:]\s*)?",
    re.IGNORECASE,
)
_ASIDE = re.compile(
    r"^(?![\s\S]{1001})"  # an aside is short, and the rest of this pattern backtracks
    r"(?:here(?:'s| is| are)\b.*\b(?:summary|overview|answer|steps)\b.*:"
    r"|i hope\b|hope (?:this|that)\b|(?:please )?let me know\b|i(?:'m| am) (?:sorry|happy)\b"
    r"|(?:\w+, )?(?:i(?:'m| am) )?unable to answer\b"
    r"|(?:\w+, )?i (?:can|cannot|can't|do not|don't) (?:\w+ly )?(?:answer|know|help)\b"
    r"|(?:\w+, )?(?:the|these) (?:given |provided )?(?:passages?|sources?|context) "
    r"(?:provided )?do(?:es)? not (?:\w+ly )?(?:mention|provide|contain|specify|say|give)\b"
    r"|[^,]*(?:,[^,]*)?\banswer cannot be (?:given|provided|determined)\b)[^0-9]*$",
    re.IGNORECASE,
)
_TURN = re.compile(r"(?:,? but|[,;] however,?|(?<=helps), and|;) (?=\w+ \w+ \w)", re.IGNORECASE)
"""Where an aside gives way to a claim: "I can't say, but pets stay free"."""
_POINTER = re.compile(
    r"(?<!\s)\s*[(\[](?:\w+:? ){0,2}(?:passage|source|document)s? ?#?\d[^)\]]{0,30}[)\]]"
    r"|(?<!\s)\s*\[e?\d{1,2}\]"
    r"|\b(?:according to |as \w+ in |in )?(?:passage|source|document)s? "
    r"\d(?:(?:,| and|, and) \d)*\b(?: (?:\w+ ){1,2}that\b|[,:])?|^step \d+[:.]",
    re.IGNORECASE,
)


def assertions(answer: str) -> list[str]:
    """The sentences of ``answer`` that assert something, without list marks and citations."""
    found = []
    for statement in statements(answer):
        text = statement.text.replace("**", "")
        if mark := LIST_MARK.match(text):
            text = text[mark.end() :]
        text = _POINTER.sub("", _FRAMING.sub("", text)).strip()
        if _ASIDE.match(text):
            text = _TURN.split(text)[-1]
        if terms(text) and not (text.startswith("#") or _ASIDE.match(text) or _leads_in(text)):
            found.append(text)
    return found


def _leads_in(text: str) -> bool:
    return text.endswith(":") and not re.search(r"\d", text)


def is_phrase(answer: str) -> bool:
    """A phrase means nothing without its question; a sentence can be judged alone."""
    length = len(answer.split())
    closed = answer.rstrip().endswith((".", "!"))
    short = len(statements(answer)) <= 1 and length <= (4 if closed else 12)
    return short and not is_json(answer)
