"""The evaluate node: has another model score the draft against all of the evidence."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rna.contracts.base import Json
from rna.contracts.claims import Draft, Finding, Verdict
from rna.contracts.evidence import Evidence
from rna.contracts.seams import EvaluationRequest
from rna.contracts.updates import Judged
from rna.episodes.journal import Cursor
from rna.errors import CallFailed
from rna.foundation import addresses
from rna.foundation.values import as_text
from rna.machine.seam_calls import consult
from rna.machine.state import State
from rna.models.chat import same_model

if TYPE_CHECKING:
    from rna.evaluator import Evaluator


async def evaluate(state: State) -> None:
    draft = state.drafting.draft
    assert draft is not None
    if state.drafting.unchanged:
        return
    here = state.env.cursor.child(addresses.evaluate(state.drafting.count))
    shown, typed = draft, state.description.output is not None
    address = addresses.output_check(addresses.reason(state.drafting.count))
    if typed and (problem := await output_problem(state, address, draft.answer)):
        finding = Finding(kind="reasoning_error", message=problem)
        state.judging.verdicts[state.drafting.count] = Verdict(
            score=0, claims=draft.claims, findings=(finding,)
        )
        return
    if typed:
        shown = draft.model_copy(update={"answer": in_words(draft.answer or "")})
    state.judging.verdicts[state.drafting.count] = await consult_evaluator(
        state, here, state.acting.evidence, draft, shown
    )


async def consult_evaluator(
    state: State,
    here: Cursor,
    evidence: tuple[Evidence, ...],
    draft: Draft,
    shown: Draft,
    delivered: str = "",
) -> Verdict:
    """The verdict on ``draft``, which the evaluator sees as ``shown``."""

    async def ask(evaluator: Evaluator, here: Cursor) -> object:
        request = EvaluationRequest(
            **state.request_fields(evidence), draft=shown, delivered=delivered
        )
        return Verdict.model_validate(await evaluator.evaluate(request, here))

    verdict = Verdict.model_validate(
        await consult(state, "evaluator", here, evidence, {"draft": draft}, ask)
    )
    if verdict.error is not None:
        raise CallFailed(f"the answer could not be verified: {verdict.error}")
    require_another_model(draft.model, verdict)
    kinds = tuple(finding.kind for finding in verdict.findings)
    state.env.tell(lambda: Judged(episode_id=here.episode_id, score=verdict.score, findings=kinds))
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


async def output_problem(state: State, key: str, answer: str | None) -> str | None:
    """Why ``answer`` is not of the agent's output type. Only the application can say."""
    check = state.env.output_problem

    async def body() -> object:
        return check and check(answer or "")

    problem: str | None = await state.env.cursor.journal.enclose(
        state.env.cursor.at(key),
        {"answer": answer},
        body if check else None,
        kind="check",
        name="output",
    )
    return problem
