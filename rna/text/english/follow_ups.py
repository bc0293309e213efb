"""Makes an English follow-up question stand alone, for planners that have no model to do so."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence

from rna.contracts.evidence import Recollection
from rna.text.english.words import STOP_WORDS

_ELLIPSIS = re.compile(
    r"(?:(?:and\s+)?(?:what|how)\s+about|and)\s+(.{1,100}?)\s*\??", re.IGNORECASE
)
_PRONOUN = re.compile(
    r"\b(?:(?-i:(?!IT\b))it|they|them|he|she|him|her|its|their|his"
    r"|(?<=\bis )that(?= \w+\W*$))\b",
    re.IGNORECASE,
)
_CLAUSE = re.compile(r"[,;.?]|\b(?:and|but|if|when|before|after|because|unless)\b", re.IGNORECASE)
_ARTICLE = r"(?:(?:the|an?|my|our) )?"
_VERB_LAST = re.compile(rf"\b(?:do|does|did|can|will|must|may) {_ARTICLE}$", re.IGNORECASE)
_VERB_FIRST = re.compile(r"(?:\b(?:I|we|you|to)|^who) $", re.IGNORECASE)
_FIGURE = re.compile(r"(?<![\w-])(?=[\w-]*?\d)[\w-]+")
# The "it" of "how long does it take to …" or "is it possible to …" stands for nothing.
_EMPTY_IT = re.compile(r"\bit\s+(\w+\s+){1,2}(to|that|if)\b", re.IGNORECASE)
_QUESTION = re.compile(
    r"(what|who|when|where|why|which|how|is|are|was|can|do|does|did)\b", re.IGNORECASE
)
_PREPOSITIONS = ("for", "in", "on", "at", "from", "during", "with", "before", "after", "by")
_FULL_NAME = re.compile(r"[^\W\d_a-z][\w'’-]{1,40}(?: [^\W\d_a-z][\w'’-]{1,40}){1,3}")
_WORD = re.compile(r"[\w'’-]+")
_MEASURES = frozenset(("many", "much", "long", "often", "old", "far", "big"))


def standalone(question: str, memory: Sequence[Recollection]) -> str:
    """``question`` with what it leaves unsaid taken from the turn before, or else unchanged."""
    previous, person = None, ""
    for role, text in [*((item.role, item.text) for item in memory), ("user", question)]:
        if role == "user":
            previous = text if previous is None else _completed(text.strip(), previous, person)
            person = person if person in previous else ""
        elif role in ("claim", "reply") and _names_a_person(previous or "", text):
            person = text
    return previous or question


def _names_a_person(question: str, answer: str) -> bool:
    """Whether it answers "Who…?" with a full name, and the question has none of its own."""
    who, _, rest = question.partition(" ")
    is_open = who.lower() == "who" and not _FULL_NAME.search(rest)
    return is_open and bool(_FULL_NAME.fullmatch(answer))


def _completed(question: str, previous: str, person: str) -> str:
    """``person`` is whom an earlier answer named, if the talk is still of them."""
    if found := _ELLIPSIS.fullmatch(question):
        if not _QUESTION.match(found[1]):
            return _substituted(previous, found[1])
        question = question[found.start(1) :]
    pronoun, topic = _PRONOUN.search(question), _topic(previous)
    if pronoun is None or not topic or _EMPTY_IT.search(question):
        return question
    before, after, word = question[: pronoun.start()], question[pronoun.end() :], pronoun[0].lower()
    if person and word in ("he", "she", "him", "her", "his"):
        topic = person
    owns = word in ("its", "their", "his")
    owns = owns or (word == "her" and any(start == 1 for start, _ in _phrases(after)))
    if (earlier := _phrases(before)) and (owns or _CLAUSE.search(before, earlier[0][1])):
        return question  # it stands for something in this very question
    return before + topic + "'s" * owns + after


def _phrases(text: str) -> list[tuple[int, int]]:
    """Where the runs of content words are."""

    def is_content(word: re.Match[str]) -> bool:
        return word[0].lower() not in STOP_WORDS and word[0].lower() not in _MEASURES

    runs = (
        list(run) for content, run in itertools.groupby(_WORD.finditer(text), is_content) if content
    )
    return [(run[0].start(), run[-1].end()) for run in runs]


def _topic(question: str) -> str:
    """A name if there is one, else the phrase of the most words."""
    names = re.findall(r"(?<=\s)(?!I['’])[A-Z][\w'’-]+(?:\s[A-Z][\w'’-]+)*", question)
    phrases = [_without_verb(question, start, end) for start, end in _phrases(question)]
    chosen = max(names or phrases, key=lambda phrase: len(phrase.split()), default="")
    return re.sub(r"['’]s$", "", chosen)


def _without_verb(question: str, start: int, end: int) -> str:
    """The "gym" of "does the gym open", and the "cats" of "can I bring cats"."""
    words = question[start:end].split()
    if _VERB_FIRST.search(question, 0, start):
        return " ".join(words[1:])
    return " ".join(words[:-1] if words[1:] and _VERB_LAST.search(question, 0, start) else words)


def _substituted(previous: str, fragment: str) -> str:
    """The earlier question, with ``fragment`` in the place of the part that it resembles."""
    words = fragment.split()
    stem = previous.rstrip("?. ")
    if words[0].lower() in _PREPOSITIONS:
        same = list(re.finditer(rf"\s{words[0]}\s", stem, re.IGNORECASE))
        return f"{stem[: same[-1].start()] if same else stem} {fragment}?"
    if _FIGURE.fullmatch(fragment):
        shape = re.sub(r"\d", "0", fragment)
        if figures := list(_FIGURE.finditer(stem))[::-1]:
            old = max(figures, key=lambda each: re.sub(r"\d", "0", each[0]) == shape)
            return f"{stem[: old.start()]}{fragment}{stem[old.end() :]}?"
    for start, end in _phrases(stem):
        if head := re.search(rf"\b{re.escape(words[-1])}\b", stem[start:end], re.IGNORECASE):
            bare = re.sub(r"^(the|an?)\s+", "", fragment, flags=re.IGNORECASE)
            return f"{stem[:start]}{bare}{stem[start + head.end() :]}?"
    topic = _topic(previous)
    at = re.search(rf"\b{_ARTICLE}{re.escape(topic)}", stem) if topic else None
    return f"{stem[: at.start()]}{fragment}{stem[at.end() :]}?" if at else f"{fragment}?"
