"""The evaluator of a conversation's replies."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

from rna.contracts.base import Component, Json
from rna.contracts.claims import Finding, StepVerdict, Thresholds, Verdict
from rna.contracts.context import Context
from rna.contracts.evidence import Evidence
from rna.contracts.seams import EvaluationRequest, StepRequest
from rna.errors import CallFailed
from rna.evaluator.checks import steps
from rna.evaluator.judges.choice import judge_for, restored
from rna.evaluator.uncited import grade_uncited
from rna.text.english.prose import assertions


class ReplyEvaluator:
    """Finds what a reply claims, and checks each claim against the conversation's grounds."""

    def __init__(self, verifier: Any = None, *, thresholds: Thresholds | None = None) -> None:
        self._judge = judge_for(verifier, None)
        self.thresholds = thresholds or Thresholds()

    def describe(self) -> Component:
        settings = {
            "verifier": self._judge.settings(),
            "thresholds": self.thresholds.model_dump(mode="json"),
        }
        return Component(
            name="rna.ReplyEvaluator", version="1", settings=settings, models=(self._judge.name,)
        )

    @classmethod
    def restore(cls, settings: Mapping[str, Json]) -> Self:
        thresholds = Thresholds.model_validate(settings["thresholds"])
        return cls(restored(settings["verifier"]), thresholds=thresholds)

    async def evaluate(self, request: EvaluationRequest, context: Context) -> Verdict:
        said = [text for text in assertions(request.draft.answer or "") if text[-1] not in "?!"]
        if not said:
            return Verdict(score=1, thresholds=self.thresholds)
        policy = Evidence(id="e0", source="instructions", text=request.instructions)
        request = request.model_copy(update={"evidence": (*request.evidence, policy)})
        try:
            graded = await grade_uncited("\n".join(said), request, self._judge, context)
        except CallFailed as failure:
            finding = Finding(kind="unverified", message=f"The verifier failed: {failure}")
            return Verdict(
                score=0, findings=(finding,), thresholds=self.thresholds, error=str(failure)
            )
        return Verdict(
            score=graded.score,
            claims=graded.claims,
            findings=graded.findings,
            thresholds=self.thresholds,
            models=graded.models,
        )

    async def check_step(self, request: StepRequest, context: Context) -> StepVerdict:
        said = [message.text for message in request.conversation if message.role == "user"]
        request = request.model_copy(update={"question": "\n".join(said) or request.question})
        try:
            return await steps.check_step(request, self._judge, self.thresholds.accept, context)
        except CallFailed as failure:
            return StepVerdict(passed=False, reason=f"The verifier failed: {failure}")
