"""Chooses, from evidence of any length, the statements that bear on a claim."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from rna.contracts.evidence import Evidence
from rna.text.english.words import terms
from rna.text.statements import Statement, introduction, statements

_WINDOW_CHARS = 700
_REPEAT_WORTH = 0.3
_LEAST_GAIN = 0.1


@dataclass(frozen=True)
class Located:
    evidence: Evidence
    statement: Statement


class Windows:
    """Every statement of the evidence competes for a place in a claim's window."""

    def __init__(self, evidence: Sequence[Evidence]) -> None:
        self._all = [Located(item, said) for item in evidence for said in statements(item.text)]
        self._terms = [frozenset(terms(located.statement.text)) for located in self._all]
        self._counts = Counter(term for found in self._terms for term in found)

    def nearest(self, claim: str, chars: int = _WINDOW_CHARS) -> list[Located]:
        """Up to ``chars`` of statements, the most telling first.

        A term that a chosen statement already has counts for less, so a claim that joins two
        facts gets both.
        """
        return [self._all[index] for index in self._choose(claim, chars)]

    def premise(self, claim: str, chars: int = _WINDOW_CHARS) -> str:
        """The same statements in reading order, as one text."""
        return " ".join(self._all[i].statement.text for i in sorted(self._choose(claim, chars)))

    def surroundings(self, claim: str, chars: int) -> str:
        """The premise, and as much of the text around its statements as ``chars`` allows.

        A paraphrase or a pronoun shares no word with the claim, but it is usually near one.
        """
        chosen = self._choose(claim, chars * 2 // 3)
        room = chars - sum(len(self._all[index].statement.text) for index in chosen)
        rest = sorted(set(range(len(self._all))).difference(chosen))
        for index in sorted(rest, key=lambda i: min(abs(i - near) for near in chosen)):
            if (size := len(self._all[index].statement.text)) <= room:
                chosen.append(index)
                room -= size
        return " ".join(self._all[index].statement.text for index in sorted(chosen))

    def has(self, claim: str) -> bool:
        """Whether ``claim`` is one of the statements, word for word."""
        return any(claim == located.statement.text for located in self._all)

    def _choose(self, claim: str, chars: int) -> list[int]:
        worth = {
            term: math.log(1 + len(self._all) / self._counts[term])
            for term in terms(claim)
            if term in self._counts
        }
        sizes = [len(located.statement.text) for located in self._all]
        whole = sum(sizes) <= chars

        def gain(index: int) -> float:
            return sum(weight for term, weight in worth.items() if term in self._terms[index])

        open_ = list(range(len(self._all)))
        chosen: list[int] = []
        least = 0.0
        while open_:
            best = max(open_, key=gain)
            if not chosen:
                least = gain(best) * _LEAST_GAIN
            chosen.append(best)
            chars -= sizes[best]
            for term in self._terms[best].intersection(worth):
                worth[term] *= _REPEAT_WORTH
            open_ = [
                i for i in open_ if i != best and sizes[i] <= chars and (whole or gain(i) > least)
            ]
        return chosen


def passage(evidence: Sequence[Evidence], question: str, near: str, window: int) -> str:
    """What a judge reads to answer ``question`` afresh: all of a short text, else a window.

    It gets twice the room of a premise, since what rules an answer out may share no word with it.
    """
    text = Windows(evidence).premise(f"{question} {near}", 2 * window)
    return "".join(dict.fromkeys(introduction(item, question, text) for item in evidence)) + text
