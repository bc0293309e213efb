"""What the evaluator asks of a verifier, whatever kind of model it is."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from rna.contracts.base import Json
from rna.contracts.claims import FindingKind
from rna.contracts.context import Context
from rna.evaluator.quantities import quantities
from rna.models.text import terms, words


@dataclass(frozen=True)
class Judgement:
    """How strongly a text supports what was put to the model, and how strongly it opposes it."""

    model: str
    supports: float
    contradicts: float = 0.0
    instead: str | None = None
    """The different answer that the text gives."""
    kind: FindingKind | None = None
    reason: str | None = None


class Judge(Protocol):
    """Each method raises `CallFailed` rather than guess when its model gives no usable reply."""

    @property
    def name(self) -> str: ...

    @property
    def window(self) -> int:
        """The characters of evidence to show with one claim."""

    @property
    def reasons(self) -> bool:
        """Whether it can tell the right formula, or the right argument, from a plausible one."""

    def settings(self) -> dict[str, Json]: ...

    async def follows(
        self, context: Context, key: str, pairs: Sequence[tuple[str, str]]
    ) -> list[Judgement]:
        """For each (premise, claim): does the claim follow?"""

    async def answers(
        self, context: Context, key: str, question: str, passage: str, answer: str
    ) -> Judgement:
        """Does ``passage`` give the phrase ``answer`` to ``question``, or another?"""

    async def addresses(self, context: Context, key: str, question: str, answer: str) -> Judgement:
        """Do the sentences in ``answer`` settle ``question``, supposing that they are true?"""


def same_answer(one: str, other: str) -> bool:
    """Whether two phrases could be one answer, as "30 days" and "within thirty days" are."""
    figures, others = ({(q.value, q.unit) for q in quantities(text)} for text in (one, other))
    if figures and others:
        fewer, more = sorted((figures, others), key=len)
        return all(
            any(value == v and (unit == u or None in (unit, u)) for v, u in more)
            for value, unit in fewer
        )
    mine, theirs = (set(terms(text) or words(text)) for text in (one, other))
    return len(mine & theirs) > min(len(mine), len(theirs)) / 2
