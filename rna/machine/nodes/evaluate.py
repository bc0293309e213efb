"""The reason, evaluate and escalate nodes."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rna.contracts.base import Json
from rna.contracts.claims import Draft, Finding, Verdict
from rna.contracts.evidence import Evidence
from rna.contracts.seams import EvaluationRequest, ReasonRequest
from rna.contracts.updates import Judged
from rna.episodes.cursor import Cursor, Waiting
from rna.episodes.values import as_text
from rna.errors import CallFailed
from rna.machine.state import Run
from rna.models.chat.providers import same_model
from rna.tools.evidence import pack

if TYPE_CHECKING:
    from rna.evaluator.base import Evaluator
    from rna.reasoner.base import Reasoner


async def reason(run: Run) -> None:
    run.drafts += 1
    here = run.cursor.child(f"reason.{run.drafts}")
    described = run.description
    evidence, left_out = pack(run.evidence, described.limits.context_tokens)
    previous, findings = run.draft if run.to_mend else None, run.to_mend

    async def ask(reasoner: Reasoner, here: Cursor) -> object:
        request = ReasonRequest(
            **run.shared(evidence), output=described.output, previous=previous, findings=findings
        )
        return Draft.model_validate(await reasoner.reason(request, here))

    cut = [name for name, how in left_out.items() if how == "cut"]
    dropped = [name for name, how in left_out.items() if how == "dropped"]
    more = {"cut": cut, "dropped": dropped, "findings": findings}
    draft = Draft.model_validate(await run.consult("reasoner", here, evidence, more, ask))
    run.repairs += bool(findings)
    run.unchanged = draft == previous
    run.draft, run.drafted_from, run.to_mend, run.decision = draft, len(run.evidence), (), None
    if not run.unchanged:
        run.verdict = None


async def evaluate(run: Run) -> None:
    draft = run.draft
    assert draft is not None
    if run.unchanged:
        return
    here = run.cursor.child(f"evaluate.{run.drafts}")
    shown, typed = draft, run.description.output is not None
    address = f"reason.{run.drafts}.output"
    if typed and (problem := await output_problem(run, address, draft.answer)):
        finding = Finding(kind="reasoning_error", message=problem)
        run.verdict = Verdict(score=0, claims=draft.claims, findings=(finding,))
        return
    if typed:
        shown = draft.model_copy(update={"answer": in_words(draft.answer or "")})
    run.verdict = await consult_evaluator(run, here, run.evidence, draft, shown)


async def consult_evaluator(
    run: Run,
    here: Cursor,
    evidence: tuple[Evidence, ...],
    draft: Draft,
    shown: Draft,
    delivered: str = "",
) -> Verdict:
    """The verdict on ``draft``, which the evaluator sees as ``shown``."""

    async def ask(evaluator: Evaluator, here: Cursor) -> object:
        request = EvaluationRequest(**run.shared(evidence), draft=shown, delivered=delivered)
        return Verdict.model_validate(await evaluator.evaluate(request, here))

    verdict = Verdict.model_validate(
        await run.consult("evaluator", here, evidence, {"draft": draft}, ask)
    )
    if verdict.error is not None:
        raise CallFailed(f"the answer could not be verified: {verdict.error}")
    require_another_model(draft.model, verdict)
    kinds = tuple(finding.kind for finding in verdict.findings)
    run.tell(lambda: Judged(episode_id=here.episode_id, score=verdict.score, findings=kinds))
    return verdict


def require_another_model(writer: str | None, verdict: Verdict) -> None:
    if writer is not None and any(same_model(writer, each) for each in verdict.models):
        raise CallFailed(
            f"{writer} both wrote and checked the answer, through an alias or a fallback. "
            "Give the evaluator another model"
        )


def in_words(answer: str) -> str:
    """A verifier judges statements, so a structured answer reaches it as a field a line."""
    return "\n".join(_fields(json.loads(answer), ""))


def _fields(value: Json, name: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _fields(item, f"{name} {key.replace('_', ' ')}".strip())
    elif isinstance(value, list):
        for item in value:
            yield from _fields(item, name)
    elif value is not None:
        yield f"{name}: {as_text(value)}."


async def output_problem(run: Run, key: str, answer: str | None) -> str | None:
    """Why ``answer`` is not of the agent's output type. Only the application can say."""
    check = run.parts.output_problem

    async def body() -> object:
        return check and check(answer or "")

    problem: str | None = await run.cursor.journal.enclose(
        run.cursor.at(key),
        {"answer": answer},
        body if check else None,
        kind="check",
        name="output",
    )
    return problem


async def escalate(run: Run) -> None:
    """Ask a person about the answer. Steps have asked their own questions already."""
    if run.waiting is not None:
        return
    assert run.draft is not None
    assert run.verdict is not None
    conflicts = [each for each in run.verdict.conflicts if each.settled_by is None]
    try:
        run.decision = run.cursor.escalate(
            f"review.{run.drafts}",
            "conflict" if conflicts else "uncertain_answer",
            run.doubt or "",
            run.description.limits.decision_seconds,
            draft=run.draft.model_copy(update={"claims": run.verdict.claims or run.draft.claims}),
            conflicts=conflicts or None,
        )
    except Waiting as waiting:
        run.waiting = waiting.escalations
