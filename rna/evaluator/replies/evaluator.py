"""The evaluator of a conversation: it joins the checks of each sentence into one verdict."""

from __future__ import annotations

from asyncio import to_thread
from collections.abc import Mapping, Sequence
from typing import Any, Self

from rna.contracts.base import Component, Json
from rna.contracts.claims import Claim, Finding, StepVerdict, Thresholds, Verdict
from rna.contracts.context import Context
from rna.contracts.seams import EvaluationRequest, StepRequest
from rna.errors import CallFailed
from rna.evaluator.judges.chat import ChatJudge
from rna.evaluator.judges.choice import judge_for, restored, settings_of
from rna.evaluator.judges.decision import DecisionJudge
from rna.evaluator.replies import steps
from rna.evaluator.replies.assessment import Assessment, Reply
from rna.evaluator.replies.chat import assess_by_chat
from rna.evaluator.replies.decision import assess_by_decisions
from rna.evaluator.replies.figures import check_figures
from rna.evaluator.replies.grounds import Grounds
from rna.evaluator.replies.local import assess_locally
from rna.evaluator.replies.sentences import split_reply

_MOST_CITATIONS = 8


class ReplyEvaluator:
    """Finds what a reply claims, and checks each claim against the conversation's grounds.

    The grounds are the tools' results, the instructions, and the user's words for what the user
    said. A greeting, a question or an offer claims nothing. A reported action needs a write that
    succeeded, and a figure that no source states is recomputed.

    ``verifier`` is as for `ClaimEvaluator`, whose ``for_conversation`` method makes one of these.
    """

    version = "1"

    def __init__(self, verifier: Any = None, *, thresholds: Thresholds | None = None) -> None:
        self._judge = judge_for(verifier, None)
        self.thresholds = thresholds or Thresholds()

    def describe(self) -> Component:
        settings = {
            "verifier": settings_of(self._judge),
            "thresholds": self.thresholds.model_dump(mode="json"),
        }
        return Component(
            name="rna.ReplyEvaluator",
            version=self.version,
            settings=settings,
            models=(self._judge.name,),
        )

    @classmethod
    def restore(cls, settings: Mapping[str, Json]) -> Self:
        thresholds = Thresholds.model_validate(settings["thresholds"])
        return cls(restored(settings["verifier"]), thresholds=thresholds)

    async def evaluate(self, request: EvaluationRequest, context: Context) -> Verdict:
        """The reply's score is that of its weakest claim, and 1 when it claims nothing."""
        reply = await to_thread(_read, request)
        try:
            assessments = await self._assess(reply, context) if reply.positions else []
        except CallFailed as failure:
            finding = Finding(kind="unverified", message=f"The verifier failed: {failure}")
            return Verdict(
                score=0, findings=(finding,), thresholds=self.thresholds, error=str(failure)
            )
        return self._verdict(reply, assessments)

    async def check_step(self, request: StepRequest, context: Context) -> StepVerdict:
        try:
            return await steps.check_step(request, self._judge, self.thresholds.accept, context)
        except CallFailed as failure:
            return StepVerdict(passed=False, reason=f"The verifier failed: {failure}")

    async def _assess(self, reply: Reply, context: Context) -> list[Assessment]:
        if isinstance(self._judge, ChatJudge):
            return await assess_by_chat(reply, self._judge.chat, context)
        if isinstance(self._judge, DecisionJudge):
            return await assess_by_decisions(reply, self._judge, context)
        return await assess_locally(reply, self._judge, context)

    def _verdict(self, reply: Reply, assessments: Sequence[Assessment]) -> Verdict:
        claims: list[Claim] = []
        findings = []
        for position, each in zip(reply.positions, assessments, strict=True):
            if each.kind != "claim":
                continue
            claim = self._claim(f"c{len(claims) + 1}", reply, position, each)
            claims.append(claim)
            if claim.verdict != "supported":
                message = f'"{claim.text}" {each.problem}'
                findings.append(Finding(kind=each.fault, message=message, claim=claim.id))
        # A reply that gives part of an answer is an answer.
        abstains = not claims and any(each.kind == "unknown" for each in assessments)
        return Verdict(
            score=min((claim.score or 0.0 for claim in claims), default=1.0),
            claims=tuple(claims),
            findings=tuple(findings),
            thresholds=self.thresholds,
            models=tuple(dict.fromkeys(each.model for each in assessments if each.model)),
            abstains=abstains,
        )

    def _claim(self, name: str, reply: Reply, position: int, assessment: Assessment) -> Claim:
        figures, score = reply.figures[position], assessment.score
        exact = [value.citation for value in figures.values]
        cited = [each for each in dict.fromkeys([*exact, *assessment.citations]) if each.quote]
        formulas = (total.formula for total in figures.calculations)
        middling = "uncertain" if score >= self.thresholds.reject else "unsupported"
        return Claim(
            id=name,
            text=reply.sentences[position].text,
            citations=tuple(cited[:_MOST_CITATIONS]),
            calculation=assessment.calculation or next(formulas, None),
            score=score,
            verdict="supported" if score >= self.thresholds.accept else middling,
            model=assessment.model,
        )


def _read(request: EvaluationRequest) -> Reply:
    sent = request.delivered.rstrip(" ")
    sent += "" if not sent or sent.endswith("\n") else "\n"
    # Spaces at the end of a delivered line break are the indentation of what comes next.
    indent = request.delivered[len(sent) :] if request.delivered.startswith(sent) else ""
    sentences = split_reply(sent + indent + (request.draft.answer or ""))
    grounds = Grounds(request)
    return Reply(sentences, check_figures(sentences, grounds), len(split_reply(sent)), grounds)
