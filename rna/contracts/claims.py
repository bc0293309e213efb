"""What the reasoner writes, and what the evaluator says of it."""

from __future__ import annotations

from typing import Literal, Self

from pydantic import model_validator

from rna.contracts.base import Frozen, Score


class Citation(Frozen):
    """A quote from one piece of evidence. The evaluator fills in where it was found.

    Attributes:
        evidence: The id of the evidence, such as ``"e1"``.
        quote: The quoted words.
        source: The document or tool that the evidence came from.
        start: The character offset of the quote in the evidence's text, or None if not located.
        end: The offset just past the quote.
    """

    evidence: str
    quote: str
    source: str | None = None
    start: int | None = None
    end: int | None = None


class Claim(Frozen):
    """A statement that is backed by quotes, or by earlier claims and a calculation.

    A reasoner leaves ``score``, ``verdict`` and ``model`` for the evaluator to fill in.

    Attributes:
        id: Its name within the draft, such as ``"c1"``.
        text: The statement, as a sentence that makes sense alone.
        citations: The quotes that support it.
        premises: The ids of earlier claims that it follows from.
        calculation: The arithmetic behind it, such as ``"(302 - 148) / 148"``.
        question: For a direct answer, the question or the part of it that is answered.
        answer: The direct answer to ``question``.
        score: How well the evidence supports it, from 0 to 1.
        verdict: What the score means under the evaluator's thresholds.
        model: The model that scored it.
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
    """The answer that a reasoner proposes, before the evaluator has checked it.

    Attributes:
        answer: The proposed answer, or None if the evidence does not settle the question.
        claims: The claims that the answer rests on.
        missing: What the evidence lacks, when there is no answer.
        confidence: The reasoner's own confidence from 0 to 1, if it has one.
        model: The model that responded. With an alias or a fallback, this can differ from the model
            that was named.
    """

    answer: str | None = None
    claims: tuple[Claim, ...] = ()
    missing: str | None = None
    confidence: Score | None = None
    model: str | None = None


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
    """One fault that the evaluator found in a draft.

    Attributes:
        kind: The category of the fault, such as ``"invented_detail"``.
        message: What is wrong, in words.
        claim: The id of the claim at fault, if it concerns one claim.
        evidence: The id of the evidence concerned, if any.
    """

    kind: FindingKind
    message: str
    claim: str | None = None
    evidence: str | None = None


class Side(Frozen):
    """One of the competing answers in a `Conflict`.

    Attributes:
        answer: What this part of the evidence says.
        citations: The quotes that say so.
    """

    answer: str
    citations: tuple[Citation, ...]


class Conflict(Frozen):
    """A disagreement between pieces of evidence.

    Attributes:
        sides: The competing answers. If the conflict is settled, the first one prevailed.
        settled_by: The name of the rule that chose the first side, or None if it is unsettled.
    """

    sides: tuple[Side, ...]
    settled_by: str | None = None


class Thresholds(Frozen):
    """The scores at which an answer is given, treated as uncertain, or refused.

    Attributes:
        accept: An answer that scores at least this is given.
        reject: An answer that scores below this is refused. It may not be above ``accept``.
        uncertain: What happens to a score in between: a person is asked, or the episode is
            inconclusive.
        advisory: Give the answer with its findings whatever the score, unless the verifier failed.
        calibrated: Whether the scores and thresholds come from a calibration on labelled data.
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
    """The evaluator's judgement of a draft.

    Attributes:
        score: The score of the answer as a whole, from 0 to 1.
        claims: The draft's claims, with their scores and located quotes.
        findings: The faults that were found.
        conflicts: Disagreements within the evidence.
        thresholds: The thresholds that ``score`` is compared with.
        models: The models that responded.
        error: Why the verifier gave no score. A verdict with an error never passes.
        abstains: Whether the reply says that it does not know. Such a reply is shown, but the turn
            is inconclusive.
    """

    score: Score
    claims: tuple[Claim, ...] = ()
    findings: tuple[Finding, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    thresholds: Thresholds = Thresholds()
    models: tuple[str, ...] = ()
    error: str | None = None
    abstains: bool = False

    @property
    def supported(self) -> bool:
        """Whether the score reaches ``thresholds.accept``, and the verifier did not fail."""
        return self.error is None and self.score >= self.thresholds.accept


class StepVerdict(Frozen):
    """The evaluator's judgement of whether a step's arguments follow from the request and evidence.

    Attributes:
        passed: Whether the step passed the check.
        score: How well the arguments are supported, from 0 to 1, if they were scored.
        reason: Why the step did not pass.
    """

    passed: bool
    score: Score | None = None
    reason: str | None = None
