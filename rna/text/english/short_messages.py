"""Recognises the messages that code must understand without a model: yes, no, hello and thanks.

Each is a closed vocabulary on purpose. A write runs on "yes", so one word that is not listed
("yes, but only half") makes the message an ordinary one, which the model reads.
"""

from __future__ import annotations

import re

_TOKEN = re.compile(r"[\w']+|[^\s.,!;:\-–—]")
_LONGEST = 200


def _any_of(phrases: str) -> str:
    return f"(?:{'|'.join(each.strip() for each in phrases.split(','))}) "


_THANKS = _any_of("thanks a lot, thank you very much, thank you so much, thank you, thanks, thx")
_POLITE = f"(?:{_THANKS}|please |now )"
_YES = _any_of(
    "yes, y, yeah, yep, yup, sure, ok, okay, i confirm, confirmed, confirm, i approve, approved, "
    "approve, go ahead, go for it, proceed, do it, do so, please do, that's correct, "
    "that is correct, that's right, that is right, correct, sounds good, absolutely, 👍"
)
_NO = _any_of(
    "no, n, nope, nah, don't do it, don't do that, don't, do not do it, do not, stop, reject, "
    "never mind, nevermind, not now"
)
_HELLO = _any_of("hello, hi, hey, good morning, good afternoon, good evening")
_GOODBYE = _any_of("goodbye, bye, see you, good night")


def _is_only(text: str, wanted: str, allowed: str) -> bool:
    if len(text) > _LONGEST:
        return False
    spaced = "".join(f"{token} " for token in _TOKEN.findall(text.casefold().replace("’", "'")))
    phrases = re.findall(f"({wanted})|({allowed})|(\\S+ ?)", spaced)
    return any(each[0] for each in phrases) and not any(each[2] for each in phrases)


def yes_or_no(text: str) -> bool | None:
    """True for a plain yes, False for a plain no, and None for anything else."""
    if _is_only(text, _YES, _POLITE):
        return True
    return False if _is_only(text, _NO, _POLITE) else None


def courtesy(text: str) -> str | None:
    """The reply to a message that is only a greeting, thanks or a goodbye."""
    if _is_only(text, _HELLO, "there "):
        return "Hello! What would you like to know?"
    if _is_only(text, _GOODBYE, f"{_THANKS}|ok |okay |and "):
        return "Goodbye!"
    return "You're welcome." if _is_only(text, _THANKS, "ok |okay |great |perfect ") else None
