"""What the evaluator asks of a verifier, whatever kind of model it is."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from rna.contracts.base import Json
from rna.contracts.claims import FindingKind
from rna.contracts.context import Context
from rna.text.english.words import terms, words
from rna.text.quantities import quantities


@dataclass(frozen=True)
class Judgement:
    """A judge's answer to one question about a text.

    Attributes:
        model: The name of the model that responded.
        supports: The probability, from 0 to 1, that the text supports what was put to it.
        contradicts: The probability that the text says something incompatible with it.
        instead: The different answer that the text gives, if it gives one.
        kind: The kind of fault, if the judge can name it.
        reason: One sentence on what is wrong, which is shown to the model that repairs it.
    """

    model: str
    supports: float
    contradicts: float = 0.0
    instead: str | None = None
    kind: FindingKind | None = None
    reason: str | None = None


@runtime_checkable
class Judge(Protocol):
    """The model behind a `ClaimEvaluator`. Implement it to check claims with a model of your own.

    rna still finds the quotes and checks figures and sums in code. Make each call to the model
    through ``context.call``, so that it is recorded and replayed. Raise `CallFailed`, and do not
    guess, when the model gives no usable reply.

    Example:
        >>> Agent(model, evaluator=ClaimEvaluator(MyJudge()))
    """

    @property
    def name(self) -> str:
        """The model's name. An agent whose writer has the same name is refused."""

    @property
    def window(self) -> int:
        """How many characters of evidence to show with one claim."""

    @property
    def reasons(self) -> bool:
        """Whether it can tell the right formula, or the right argument, from a plausible one."""

    def settings(self) -> dict[str, Json]:
        """Whatever its scores depend on, as JSON. Episodes and calibrations record it."""

    async def follows(
        self, context: Context, key: str, pairs: Sequence[tuple[str, str]]
    ) -> list[Judgement]:
        """Judge whether each claim follows from its premise.

        Args:
            context: The position in the episode's record.
            key: The name for this call. Add a suffix to it if you make several.
            pairs: Each premise with its claim. The list may be empty.
        """

    async def answers(
        self, context: Context, key: str, question: str, passage: str, answer: str
    ) -> Judgement:
        """Judge whether a passage gives this answer to a question, or another one.

        Args:
            context: The position in the episode's record.
            key: The name for this call.
            question: What was asked.
            passage: The evidence.
            answer: A phrase.
        """

    async def addresses(self, context: Context, key: str, question: str, answer: str) -> Judgement:
        """Judge whether an answer settles a question, supposing that it is true.

        Args:
            context: The position in the episode's record.
            key: The name for this call.
            question: What was asked.
            answer: One or more sentences.
        """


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
