"""What the reasoner writes, and what the evaluator says of it."""

from __future__ import annotations

from typing import Literal, Self

from pydantic import model_validator

from rna.contracts.base import Frozen, Score


class Citation(Frozen):
    """A quote from one piece of evidence. The evaluator fills in where it stands."""

    evidence: str
    quote: str
    source: str | None = None
    start: int | None = None
    end: int | None = None


class Claim(Frozen):
    """A statement that rests on quotes, or on earlier claims and a calculation.

    A claim that gives a direct ``answer`` names the ``question``, or the part of it, that this
    answers. The reasoner leaves ``score``, ``verdict`` and ``model`` for the evaluator.
    """

    id: str = "c1"
    text: str
    citations: tuple[Citation, ...] = ()
    premises: tuple[str, ...] = ()
    calculation: str | None = None
    question: str | None = None
    answer: str | None = None
    score: Score | None = None
    verdict: Literal["supported", "uncertain", "unsupported"] | None = None
    model: str | None = None


class Draft(Frozen):
    """The reasoner's proposal. With no answer, ``missing`` says what the evidence lacks."""

    answer: str | None = None
    claims: tuple[Claim, ...] = ()
    missing: str | None = None
    confidence: Score | None = None
    """The reasoner's own, where it has one."""
    model: str | None = None
    """The model that responded, which an alias or a fallback can make another than was named."""


FindingKind = Literal[
    "ignored_context",
    "conflated_sources",
    "reasoning_error",
    "invented_detail",
    "lost_state",
    "irrelevant_source",
    "unverified",
]


class Finding(Frozen):
    """One thing that is wrong, and where."""

    kind: FindingKind
    message: str
    claim: str | None = None
    evidence: str | None = None


class Side(Frozen):
    """One of the answers that the evidence supports."""

    answer: str
    citations: tuple[Citation, ...]


class Conflict(Frozen):
    """Evidence that disagrees. ``settled_by`` names the rule that chose the first side."""

    sides: tuple[Side, ...]
    settled_by: str | None = None


class Thresholds(Frozen):
    """How scores become routes: answered from ``accept`` up, and refused below ``reject``.

    Between the two a result is uncertain. An ``advisory`` profile answers whatever the score,
    with its findings, unless the verifier failed.
    """

    accept: Score = 0.7
    reject: Score = 0.3
    uncertain: Literal["escalate", "inconclusive"] = "escalate"
    advisory: bool = False
    calibrated: bool = False

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.reject > self.accept:
            raise ValueError("reject is above accept; lower it to at most accept")
        return self


class Verdict(Frozen):
    """The evaluator's scores for a draft. ``score`` is that of the answer as a whole."""

    score: Score
    claims: tuple[Claim, ...] = ()
    findings: tuple[Finding, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    thresholds: Thresholds = Thresholds()
    models: tuple[str, ...] = ()
    """The models that responded."""
    error: str | None = None
    """Why the verifier gave no score. Such a verdict never passes."""
    abstains: bool = False
    """The reply says that it does not know, so the turn is inconclusive although it is shown."""


class StepVerdict(Frozen):
    """Whether a step's arguments follow from the request and the evidence."""

    passed: bool
    score: Score | None = None
    reason: str | None = None
