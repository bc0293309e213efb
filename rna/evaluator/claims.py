"""The built-in evaluator: it joins the checks, cheapest first, into one verdict."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from pydantic import ValidationError

from rna.contracts.base import Component, Json, problems_of
from rna.contracts.claims import Claim, Conflict, Finding, StepVerdict, Thresholds, Verdict
from rna.contracts.context import Context
from rna.contracts.seams import EvaluationRequest, Request, StepRequest
from rna.errors import CallFailed, InputError
from rna.evaluator.calibration import Calibration, fingerprint
from rna.evaluator.checks import conflicts, steps
from rna.evaluator.checks.answer import conclude, is_settled_by_claims
from rna.evaluator.checks.precedence import Precedence
from rna.evaluator.judges.choice import judge_for, restored, settings_of
from rna.evaluator.replies import ReplyEvaluator
from rna.evaluator.scores import Graded, grade
from rna.evaluator.uncited import grade_uncited
from rna.models.chat import Price
from rna.text.english.prose import is_phrase

Profile = Literal["review", "unattended", "advisory"]

_PROFILES: dict[str, dict[str, Json]] = {
    "review": {"uncertain": "escalate"},
    "unattended": {"uncertain": "inconclusive"},
    "advisory": {"uncertain": "inconclusive", "advisory": True},
}
ACCEPT = 0.7
_WORTH_CONTESTING = 0.3


class ClaimEvaluator:
    """Checks each claim's quotes, details and arithmetic, then asks a model whether it follows.

    ``verifier`` is None for the local model, ``"local:NAME"`` for another FLAN-T5,
    ``"provider:model"``, or a LangChain chat or decision model; ``price`` stands in for an
    unknown one. A score from ``accept`` up is answered, and one below ``reject`` refused.
    Between them, the ``"review"`` profile asks a person and ``"unattended"`` is inconclusive;
    ``"advisory"`` answers anyway, with findings. A ``calibration`` sets ``accept``.

    Sources that disagree go to a person, unless ``authority`` (patterns for sources, the highest
    first) or ``recency`` settles them.
    """

    version = "1"

    def __init__(
        self,
        verifier: Any = None,
        *,
        accept: float | None = None,
        reject: float | None = None,
        profile: Profile = "review",
        calibration: Calibration | str | os.PathLike[str] | None = None,
        authority: Sequence[str] = (),
        recency: bool = False,
        price: Price | None = None,
    ) -> None:
        if profile not in _PROFILES:
            raise InputError(f"There is no profile {profile!r}. Use {', '.join(_PROFILES)}.")
        if calibration is not None and accept is not None:
            raise InputError("A calibration sets accept. Pass one or the other.")
        if not isinstance(calibration, Calibration | None):
            calibration = Calibration.load(calibration)
        self._judge = judge_for(verifier, price)
        self.calibration = calibration
        if accept is None:
            accept = calibration.threshold if calibration else ACCEPT
        try:
            self._precedence = Precedence(authority=authority, recency=recency)
            self.thresholds = Thresholds(
                accept=accept,
                reject=min(Thresholds().reject, accept) if reject is None else reject,
                calibrated=calibration is not None,
                **_PROFILES[profile],
            )
        except ValidationError as error:
            raise InputError(f"The evaluator cannot be built: {problems_of(error)}.") from error
        if calibration and calibration.evaluator != fingerprint(self.describe()):
            raise _stale("verifier, its prompts or its rules")

    def describe(self) -> Component:
        settings = {
            "verifier": settings_of(self._judge),
            "precedence": self._precedence.model_dump(mode="json"),
            "thresholds": self.thresholds.model_dump(mode="json"),
            "calibration": self.calibration and self.calibration.model_dump(mode="json"),
        }
        return Component(
            name="rna.ClaimEvaluator",
            version=self.version,
            settings=settings,
            models=(self._judge.name,),
        )

    @classmethod
    def restore(cls, settings: Mapping[str, Json]) -> Self:
        evaluator = cls(restored(settings["verifier"]), **settings["precedence"])
        evaluator.thresholds = Thresholds.model_validate(settings["thresholds"])
        if settings["calibration"]:
            evaluator.calibration = Calibration.model_validate(settings["calibration"])
        return evaluator

    def for_conversation(self) -> ReplyEvaluator:
        """The evaluator for a conversation's replies, with the same verifier and thresholds.

        A calibration was made on the answers of ``run``, so it does not vouch for replies.
        """
        thresholds = self.thresholds.model_copy(update={"calibrated": False})
        return ReplyEvaluator(self._judge, thresholds=thresholds)

    def admit(self, reasoner: Component) -> None:
        """Refuses a reasoner other than the one that the calibration was made with."""
        if self.calibration and self.calibration.reasoner != fingerprint(reasoner):
            raise _stale("reasoner or its prompt")

    async def evaluate(self, request: EvaluationRequest, context: Context) -> Verdict:
        if request.conversation:  # a subclass or a wrapper has passed a reply on
            return await self.for_conversation().evaluate(request, context)
        answer, judge = request.draft.answer or "", self._judge
        try:
            if request.draft.claims:
                graded = await grade(request.draft.claims, request, judge, context)
            else:
                graded = await grade_uncited(answer, request, judge, context)
            if graded.score >= _WORTH_CONTESTING:
                graded = await conclude(answer, graded, request, judge, context.child("answer"))
            graded, found = await self._contested(answer, graded, request, context)
        except CallFailed as failure:
            return self._failed(failure, request.draft.claims)
        return self._verdict(graded, found)

    async def check(self, answer: str, request: Request, context: Context) -> Verdict:
        """Whether the evidence supports an answer that was written elsewhere, and nothing more."""
        try:
            return self._verdict(await grade_uncited(answer, request, self._judge, context))
        except CallFailed as failure:
            return self._failed(failure, ())

    async def check_step(self, request: StepRequest, context: Context) -> StepVerdict:
        if request.conversation:
            return await self.for_conversation().check_step(request, context)
        try:
            return await steps.check_step(request, self._judge, self.thresholds.accept, context)
        except CallFailed as failure:
            return StepVerdict(passed=False, reason=f"The verifier failed: {failure}")

    async def _contested(
        self, answer: str, graded: Graded, request: Request, context: Context
    ) -> tuple[Graded, list[Conflict]]:
        found: list[Conflict] = []
        if graded.score < _WORTH_CONTESTING:
            return graded, found
        own = is_settled_by_claims(answer, graded.claims, request.question)
        phrase = answer if is_phrase(answer) and not own else None
        for n, position in enumerate(conflicts.positions(graded.claims, request.question, phrase)):
            here = context.child(f"conflict.{n + 1}")
            sides, rulings = await conflicts.sides(position, request.evidence, self._judge, here)
            graded = graded.heard(*rulings)
            if len(sides) == 1:
                continue
            conflict = self._precedence.settle(sides, request.evidence)
            found.append(conflict)
            if (winner := conflict.sides[0]) != sides[0]:
                where = winner.citations[0]
                finding = Finding(
                    kind="ignored_context",
                    message=f'{where.source} prevails by {conflict.settled_by}: "{where.quote}"',
                    claim=position.claim,
                    evidence=where.evidence,
                )
                graded = graded.faulted(finding, 0.0)
        return graded, found

    def _verdict(self, graded: Graded, found: Sequence[Conflict] = ()) -> Verdict:
        return Verdict(
            score=graded.score,
            claims=tuple(map(self._labelled, graded.claims)),
            findings=graded.findings,
            conflicts=tuple(found),
            thresholds=self.thresholds,
            models=graded.models,
        )

    def _labelled(self, claim: Claim) -> Claim:
        score, bars = claim.score or 0.0, self.thresholds
        middling = "uncertain" if score >= bars.reject else "unsupported"
        return claim.model_copy(
            update={"verdict": "supported" if score >= bars.accept else middling}
        )

    def _failed(self, failure: CallFailed, claims: Sequence[Claim]) -> Verdict:
        blank = {"score": None, "verdict": None, "model": None}
        return Verdict(
            score=0,
            claims=tuple(claim.model_copy(update=blank) for claim in claims),
            findings=(Finding(kind="unverified", message=f"The verifier failed: {failure}"),),
            thresholds=self.thresholds,
            error=str(failure),
        )


def _stale(what: str) -> InputError:
    return InputError(f"The calibration was made with another {what}. Run rna calibrate again.")
