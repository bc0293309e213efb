"""The result, and what a conversation remembers of it."""

from __future__ import annotations

from rna.contracts.plan import StepOutcome
from rna.contracts.result import Action, Result, Status
from rna.foundation.values import as_text, digest
from rna.machine.nodes.evaluate import in_words
from rna.machine.state import Route, State
from rna.text.english.fixed_replies import fixed_reply
from rna.text.statements import is_json


def result_of(state: State, route: Route) -> Result:
    status = Status(route.to)
    written = state.decision.answer if state.decision is not None else None
    # What a reviewer wrote is theirs: the draft's claims and score say nothing about it.
    verdict = None if written is not None or route.only_acted else state.verdict
    answer = None
    if status == Status.ANSWERED:
        draft = state.drafting.draft
        answer = written or (
            draft.answer if draft and not route.only_acted else _done(state.acting.writes)
        )
    result = Result(
        episode_id=state.env.cursor.episode_id,
        status=status,
        answer=answer,
        confidence=verdict and verdict.score,
        calibrated=bool(verdict and verdict.thresholds.calibrated),
        reason="; ".join(
            filter(
                None, (route.why, state.inquiry.original and f"read as: {state.inquiry.question}")
            )
        )
        or None,
        claims=verdict.claims if verdict else (),
        findings=verdict.findings if verdict else (),
        conflicts=verdict.conflicts if verdict else (),
        evidence=state.acting.evidence,
        actions=actions_of(state, status),
        escalations=(state.waiting or ()) if status == Status.ESCALATED else (),
        cost=state.env.cursor.journal.record.cost(state.env.cursor.address),
    )
    return (
        result.model_copy(update={"reply": _reply(state, result)}) if state.env.is_turn else result
    )


def _reply(state: State, result: Result) -> str:
    if result.answer is None:
        return fixed_reply(result, in_thread=state.env.in_thread)
    typed = state.description.output is not None and is_json(result.answer)
    return in_words(result.answer) if typed else result.answer


def actions_of(state: State, status: Status) -> tuple[Action, ...]:
    return tuple(
        Action(
            step=each.step,
            tool=each.tool,
            args=each.args,
            status="skipped"
            if each.status == "pending" and status != Status.ESCALATED
            else each.status,
            result=each.result,
            reason=each.reason,
        )
        for each in state.acting.writes
        if each.same_as is None
    )


def _done(writes: list[StepOutcome]) -> str:
    """A write that was asked for again is told of once, even if another agent made it."""
    once: dict[object, StepOutcome] = {}
    for each in writes:
        once.setdefault(digest([each.tool, each.args]), each)
    return "\n".join(
        f"{each.tool}: done" if each.result in (None, "") else as_text(each.result)
        for each in once.values()
        if each.status == "succeeded"
    )


def worth_remembering(state: State, result: Result) -> list[tuple[str, str]]:
    """The user's words, the writes that were made, and claims that were verified or approved."""
    items = [("user", state.inquiry.original or state.inquiry.question)]
    # Arguments from untrusted text are left out, or the next turn would take them for its own.
    items += [
        (
            "action",
            f"{each.tool} was run" + f" with {as_text(each.args)}" * (not each.from_untrusted),
        )
        for each in state.acting.writes
        if each.status == "succeeded" and each.same_as is None
    ]
    if result.status != Status.ANSWERED:
        return items
    if state.decision is not None and state.decision.answer is not None:
        return [*items, ("claim", state.decision.answer)]
    bar = state.verdict.thresholds.accept if state.verdict else None
    agreed = all(each.settled_by for each in result.conflicts)
    if state.decision is not None or (
        bar is not None and agreed and (result.confidence or 0) >= bar
    ):
        items += [
            ("claim", each.text)
            for each in result.claims
            if state.decision or each.verdict != "unsupported"
        ]
    return items
