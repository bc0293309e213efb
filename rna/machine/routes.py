"""Plain code that turns outcomes and scores into the next node, or an ending."""

from __future__ import annotations

from typing import NamedTuple

from rna.contracts.claims import Citation, Finding, Verdict
from rna.contracts.plan import StepOutcome
from rna.machine.nodes.act import setback, unread, went_wrong
from rna.machine.state import Run
from rna.tools.calling import refusal


class Route(NamedTuple):
    to: str
    why: str | None = None


def after_plan(run: Run) -> Route:
    return Route("act") if run.plan.steps else _nothing_more_to_run(run)


def after_act(run: Run) -> Route:
    if run.waiting is not None:
        return Route("escalate")
    if _may_plan_again(run) and (run.feedback or not run.plan.final):
        return Route("plan", "; ".join(run.feedback) or "the planner asked to see the results")
    if not (run.plan.final or run.description.fixed_plan):
        run.unfinished = f"the limit of {run.round} rounds of planning was reached"
    return _nothing_more_to_run(run)


def after_reason(run: Run) -> Route:
    assert run.draft is not None
    if run.draft.answer and run.draft.answer.strip() and run.draft.claims:
        return Route("evaluate")
    if "?" not in run.question and run.description.fixed_plan and _all_done(run):
        return _acted(run)
    return _missing(run, run.draft.missing or "the evidence does not answer the question")


def after_evaluate(run: Run) -> Route:
    verdict = run.verdict
    assert verdict is not None
    bar = verdict.thresholds
    conflict = next((each for each in verdict.conflicts if each.settled_by is None), None)
    if run.draft in run.marked_wrong:
        return Route("inconclusive", "a reviewer marked a claim as wrong, and it was not mended")
    if conflict is None and verdict.score >= bar.accept:
        return _verified(run, verdict)
    mendable = verdict.findings and not run.unchanged and conflict is None
    if mendable and run.repairs < run.description.limits.repairs:
        run.to_mend = verdict.findings
        return Route("reason", _found(verdict))
    if conflict is not None:
        sides = (f"{side.answer!r} ({_sources(run, side.citations)})" for side in conflict.sides)
        run.doubt = f"the sources disagree: {' against '.join(sides)}"
    else:
        run.doubt = f"the answer scored {verdict.score:.2f}, and {bar.accept:.2f} is needed"
        run.doubt += f": {_found(verdict)}" if verdict.findings else ""
    if bar.advisory:
        return Route("answered", f"advisory: {run.doubt}")
    if conflict is None and verdict.score < bar.reject:
        return _missing(run, run.doubt)
    return Route(bar.uncertain, run.doubt)


def after_escalate(run: Run) -> Route:
    if run.waiting is not None:
        return Route("escalated", "; ".join(dict.fromkeys(each.reason for each in run.waiting)))
    decision = run.decision
    assert decision is not None
    if decision.choice == "approve":
        return Route("answered", f"approved by {decision.by}")
    if decision.choice != "edit":
        return Route("inconclusive", refusal(decision))
    if decision.claim is None:
        return Route("answered", f"the answer was written by {decision.by}")
    message = f"a reviewer marked this claim as wrong: {decision.reason or 'no reason was given'}"
    run.to_mend = (Finding(kind="reasoning_error", claim=decision.claim, message=message),)
    run.marked_wrong.append(run.draft)
    return Route("reason", message)


def _may_plan_again(run: Run) -> bool:
    return not run.description.fixed_plan and run.round < run.description.limits.rounds


def _missing(run: Run, why: str) -> Route:
    run.doubt, run.feedback = why, (why,)
    return Route("plan", why) if _may_plan_again(run) else _give_up(run)


def _undone(run: Run) -> list[StepOutcome]:
    """Writes that did not succeed. A later plan can make good a failure, but not a refusal."""
    done = {each.tool: each.round for each in run.writes if each.status == "succeeded"}
    return [
        each
        for each in run.writes
        if each.status != "succeeded"
        and (each.status not in ("failed", "skipped") or done.get(each.tool, 0) <= each.round)
    ]


def _all_done(run: Run) -> bool:
    return bool(run.writes) and not _undone(run)


def _verified(run: Run, verdict: Verdict) -> Route:
    """A true answer does not show that everything which was asked for has been done."""
    caveats = _caveats(run, verdict)
    if not run.bounded:
        return Route("answered", caveats)
    if run.unfinished and run.may_write and (run.only_act or run.writes):
        return Route("inconclusive", f"the request may be only partly done: {run.unfinished}")
    notes = [run.unfinished and f"the planner had more to do, but {run.unfinished}", caveats]
    if run.only_act and run.may_write:
        notes.append("nothing was changed")
    return Route("answered", "; ".join(filter(None, notes)) or None)


def _acted(run: Run) -> Route:
    run.only_act, run.draft, run.verdict = True, None, None
    return Route("answered", _caveats(run, None))


def _nothing_more_to_run(run: Run) -> Route:
    if run.only_act and run.unfinished and _all_done(run):
        return Route("inconclusive", f"the request may be only partly done: {run.unfinished}")
    if run.bounded and run.only_act and not run.writes and len(run.evidence) > run.drafted_from:
        return Route("reason")  # a small model says "act" of a plain search
    if run.only_act:
        run.doubt = "none of the tools that this caller may use does what was asked"
        return _acted(run) if _all_done(run) else _give_up(run)
    if run.description.fixed_plan and _undone(run):
        return _give_up(run)
    return Route("reason") if len(run.evidence) > run.drafted_from else _give_up(run)


def _setbacks(run: Run) -> list[str]:
    notes = [setback(each) for each in run.outcomes if went_wrong(each)] + unread(run)
    return notes if len(notes) <= 5 else [*notes[:5], f"and {len(notes) - 5} more"]


def _give_up(run: Run) -> Route:
    """It has failed when something broke before any reasoning; else it is inconclusive."""
    notes = _setbacks(run)
    if run.drafts or not notes:
        notes.insert(0, run.doubt or ("nothing was found" if run.outcomes else "no tool can help"))
    limit = run.description.limits.rounds
    if not run.description.fixed_plan and run.round >= limit and run.plan.steps:
        notes.append(f"the limit of {limit} rounds of planning was reached")
    specs = run.parts.toolbox.delegates
    broke = any(each.status == "failed" and each.tool not in specs for each in run.outcomes)
    return Route("failed" if broke and not run.drafts else "inconclusive", "; ".join(notes))


def _caveats(run: Run, verdict: Verdict | None) -> str | None:
    conflicts = verdict.conflicts if verdict else ()
    settled = [f"the sources disagree; settled by {each.settled_by}" for each in conflicts]
    return "; ".join([*settled, *_setbacks(run)]) or None


def _found(verdict: Verdict) -> str:
    return "; ".join(finding.message for finding in verdict.findings[:3])


def _sources(run: Run, citations: tuple[Citation, ...]) -> str:
    names = {item.id: item.source for item in run.evidence}
    return ", ".join(dict.fromkeys(names.get(each.evidence, each.evidence) for each in citations))
