"""The things that one question asks about together, as "When did Lisbon and Oslo open?" does.

A small reader answers for one of them, and a small verifier passes that as the whole answer.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rna.text.english.words import STOP_WORDS, sentences, terms, words

_TOKEN = re.compile(r"\w+(?:[-&'’.,]\w+)*|(?<=\b[A-Z])\.|[^\w\s]")
_ARTICLES = frozenset({"the", "a", "an", "our", "my"})
_SHARED = re.compile(r"\b(?:which|in common|shared?|similar|alike)\b", re.IGNORECASE)
_EACH = re.compile(r"\b(?:both|each)\b ?(?:of )?", re.IGNORECASE)
_LONGEST_PHRASE = 3
_LONGEST_QUESTION = 600


@dataclass(frozen=True)
class Subject:
    name: str
    question: str
    """The question, asked about this one alone."""

    def is_in(self, text: str) -> bool:
        return set(terms(text)).issuperset(terms(self.name))


def series(question: str) -> list[list[Subject]]:
    """Each run of names or words that "and" joins. "Between May and June" is not one."""
    if len(question) > _LONGEST_QUESTION:
        return []
    found = list(_TOKEN.finditer(question))
    tokens = [token[0] for token in found]
    runs = []
    for run in _runs(tokens):
        names = [question[found[a].start() : found[b - 1].end()] for a, b in run]
        before, after = (
            question[: found[run[0][0]].start()],
            question[found[run[-1][1] - 1].end() :],
        )
        if "between" not in words(before)[-4:] and all(map(terms, names)):
            runs.append([Subject(name, _alone(before, name, after)) for name in names])
    return runs


def stand_together(subjects: Sequence[Subject], text: str) -> bool:
    """Whether ``text`` has them side by side too, and so says one thing of them all."""
    wanted = sorted(term for each in subjects for term in terms(each.name))
    return any(
        sorted(said[n : n + len(wanted)]) == wanted
        for said in (terms(text[start:end]) for start, end in sentences(text))
        for n in range(len(said))
    )


def wants_one_answer(question: str) -> bool:
    """Whether it asks what they share, as "Which plan has SSO and an audit log?" does."""
    return bool(_SHARED.search(question))


def _alone(before: str, name: str, after: str) -> str:
    asked = _EACH.sub("", before) + name + re.sub(r"\bboth ", "", after)
    return re.sub(r"\bthe same\b", "a", asked)


def _runs(tokens: Sequence[str]) -> Iterator[list[tuple[int, int]]]:
    for joint, token in enumerate(tokens):
        if token != "and" or not 1 < joint < len(tokens) - 1:
            continue
        stop = joint - (tokens[joint - 1] == ",")
        start = joint + 1 + (tokens[joint + 1] in _ARTICLES)
        kind = _kind(tokens, stop - 1)
        # "the Lisbon office and the Oslo office" repeats its last word.
        ahead = tokens[start + 1 : start + _LONGEST_PHRASE]
        if kind == "word" and tokens[stop - 1] in ahead:
            size = ahead.index(tokens[stop - 1]) + 2
            run = [(stop - size, stop), (start, start + size)]
            if all(_kind(tokens, n) for a, b in run for n in range(a, b)):
                yield run
        elif kind and kind == _kind(tokens, start):
            yield _run(tokens, stop - 1, start)


def _run(tokens: Sequence[str], left: int, right: int) -> list[tuple[int, int]]:
    run = [_extent(tokens, left), _extent(tokens, right)]
    while True:
        comma = run[0][0] - 1 - (tokens[run[0][0] - 1] in _ARTICLES)
        if comma < 1 or tokens[comma] != "," or _kind(tokens, comma - 1) != _kind(tokens, right):
            return run
        run.insert(0, _extent(tokens, comma - 1))


def _extent(tokens: Sequence[str], index: int) -> tuple[int, int]:
    """The whole name that the token is in. Any other word stands by itself."""
    start, stop = index, index + 1
    if _kind(tokens, index) == "name":
        while _kind(tokens, start - 1) == "name":
            start -= 1
        while _kind(tokens, stop) == "name":
            stop += 1
    return start, stop


def _kind(tokens: Sequence[str], index: int) -> str | None:
    """Only things of one kind make a series. A question's first word is capitalised regardless."""
    if not 0 < index < len(tokens):
        return None
    token = tokens[index]
    if token == "." and index + 1 < len(tokens):
        return "name" if len(tokens[index - 1]) == 1 else None
    if token in STOP_WORDS or token == "I" or not token[0].isalnum():
        return None
    return "word" if token[0].islower() else "name"
