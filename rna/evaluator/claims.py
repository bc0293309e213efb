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
    """Checks each claim's quotes, figures and arithmetic, then asks a model whether it follows.

    Args:
        verifier: The model that judges: ``"provider:model"``, a LangChain chat or decision model,
            ``"local:NAME"`` for another FLAN-T5, or a `Judge`. By default it is the local model.
        accept: The score from which an answer is given. By default it is 0.7.
        reject: The score below which an answer is refused. By default it is 0.3.
        profile: What happens between the two. ``"review"`` asks a person, ``"unattended"`` is
            inconclusive, and ``"advisory"`` answers whatever the score, with its findings.
        calibration: A `Calibration` or its file, which sets ``accept``.
        authority: Patterns for sources, the highest first, which settle a disagreement.
        recency: Whether the newer source settles a disagreement. An unsettled one goes to a person.
        price: The verifier's price, if it has no known one.

    Raises:
        InputError: If a setting is out of range, or the calibration is for another verifier.

    Example:
        >>> Agent(model, evaluator=ClaimEvaluator("openai:gpt-4.1-mini", profile="unattended"))
    """

    version = "2"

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
        """Return what an episode records about this evaluator."""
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
        """Rebuild the recorded evaluator for a replay. It can call no model.

        Args:
            settings: The settings that `describe` returned.
        """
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
        """Refuse a reasoner other than the one that the calibration was made with.

        Args:
            reasoner: The description of the agent's reasoner.

        Raises:
            InputError: If it is another one.
        """
        if self.calibration and self.calibration.reasoner != fingerprint(reasoner):
            raise _stale("reasoner or its prompt")

    async def evaluate(self, request: EvaluationRequest, context: Context) -> Verdict:
        """Score a draft's claims and its answer, and look for sources that disagree.

        Args:
            request: The draft, the question and all of the evidence.
            context: The position in the episode's record, through which any model is called.
        """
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
        """Say whether the evidence supports an answer that was written elsewhere.

        Args:
            answer: The text to check.
            request: The evidence, and the question if there was one.
            context: The position in the episode's record, through which any model is called.
        """
        try:
            return self._verdict(await grade_uncited(answer, request, self._judge, context))
        except CallFailed as failure:
            return self._failed(failure, ())

    async def check_step(self, request: StepRequest, context: Context) -> StepVerdict:
        """Say whether the arguments that a model chose follow from the request and the evidence.

        Args:
            request: The tool, its arguments, and what they may rest on.
            context: The position in the episode's record, through which any model is called.
        """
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
    return InputError(
        f"The calibration was made with another {what}, such as an earlier release's. To renew it, "
        "ask your labelled questions again without it, and run rna calibrate on those episodes."
    )
