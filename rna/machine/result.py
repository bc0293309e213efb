"""The result, and what a conversation remembers of it."""

from __future__ import annotations

from rna.contracts.plan import StepOutcome
from rna.contracts.result import Action, Result, Status
from rna.episodes.values import as_text, digest
from rna.machine.nodes.evaluate import in_words
from rna.machine.routes import Route
from rna.machine.state import Run
from rna.models.statements import is_json
from rna.text.english.fixed_replies import fixed_reply


def result_of(run: Run, route: Route) -> Result:
    status = Status(route.to)
    written = run.decision.answer if run.decision is not None else None
    # What a reviewer wrote is theirs: the draft's claims and score say nothing about it.
    verdict = None if written is not None else run.verdict
    answer = None
    if status == Status.ANSWERED:
        answer = written or (
            run.draft.answer
            if run.draft and not (run.only_act and run.writes)
            else _done(run.writes)
        )
    result = Result(
        episode_id=run.cursor.episode_id,
        status=status,
        answer=answer,
        confidence=verdict and verdict.score,
        calibrated=bool(verdict and verdict.thresholds.calibrated),
        reason="; ".join(filter(None, (route.why, run.asked and f"read as: {run.question}")))
        or None,
        claims=verdict.claims if verdict else (),
        findings=verdict.findings if verdict else (),
        conflicts=verdict.conflicts if verdict else (),
        evidence=run.evidence,
        actions=actions_of(run, status),
        escalations=(run.waiting or ()) if status == Status.ESCALATED else (),
        cost=run.cursor.journal.record.cost(run.cursor.address),
    )
    return result.model_copy(update={"reply": _reply(run, result)}) if run.is_turn else result


def _reply(run: Run, result: Result) -> str:
    if result.answer is None:
        return fixed_reply(result, in_thread=run.in_thread)
    typed = run.description.output is not None and is_json(result.answer)
    return in_words(result.answer) if typed else result.answer


def actions_of(run: Run, status: Status) -> tuple[Action, ...]:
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
        for each in run.writes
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


def worth_remembering(run: Run, result: Result) -> list[tuple[str, str]]:
    """The user's words, the writes that were made, and claims that were verified or approved."""
    items = [("user", run.asked or run.question)]
    # Arguments from untrusted text are left out, or the next turn would take them for its own.
    items += [
        (
            "action",
            f"{each.tool} was run" + f" with {as_text(each.args)}" * (not each.from_untrusted),
        )
        for each in run.writes
        if each.status == "succeeded" and each.same_as is None
    ]
    if result.status != Status.ANSWERED:
        return items
    if run.decision is not None and run.decision.answer is not None:
        return [*items, ("claim", run.decision.answer)]
    bar = run.verdict.thresholds.accept if run.verdict else None
    agreed = all(each.settled_by for each in result.conflicts)
    if run.decision is not None or (bar is not None and agreed and (result.confidence or 0) >= bar):
        items += [
            ("claim", each.text)
            for each in result.claims
            if run.decision or each.verdict != "unsupported"
        ]
    return items
