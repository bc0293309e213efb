"""Pure functions that turn outcomes and scores into the next node, or an ending."""

from __future__ import annotations

from rna.contracts.claims import Citation, Finding, Verdict
from rna.contracts.plan import StepOutcome
from rna.machine.nodes.act import setback, unread, went_wrong
from rna.machine.state import Route, State
from rna.machine.versions import BOUNDED_PLANNING
from rna.tools.execution import refusal

_NO_TOOL = "none of the tools that this caller may use does what was asked"


def after_plan(state: State) -> Route:
    return Route("act") if state.planning.plan.steps else _nothing_more_to_run(state)


def after_act(state: State) -> Route:
    if state.waiting is not None:
        return Route("escalate")
    setbacks = state.acting.setbacks
    if _may_plan_again(state) and (setbacks or not state.planning.plan.final):
        why = "; ".join(setbacks) or "the planner asked to see the results"
        return Route("plan", why, feedback=setbacks)
    return _nothing_more_to_run(state)


def after_reason(state: State) -> Route:
    draft = state.drafting.draft
    assert draft is not None
    if draft.answer and draft.answer.strip() and draft.claims:
        return Route("evaluate")
    if "?" not in state.inquiry.question and state.description.fixed_plan and _all_done(state):
        return _acted(state)
    return _missing(state, draft.missing or "the evidence does not answer the question")


def after_evaluate(state: State) -> Route:
    verdict, drafting = state.verdict, state.drafting
    assert verdict is not None
    bar = verdict.thresholds
    conflict = next((each for each in verdict.conflicts if each.settled_by is None), None)
    if drafting.draft in state.reviewing.marked_wrong:
        return Route("inconclusive", "a reviewer marked a claim as wrong, and it was not mended")
    if conflict is None and verdict.score >= bar.accept:
        return _verified(state, verdict)
    repairable = verdict.findings and not drafting.unchanged and conflict is None
    if repairable and drafting.repairs < state.description.limits.repairs:
        return Route("reason", _found(verdict), findings=verdict.findings)
    if conflict is not None:
        sides = (f"{side.answer!r} ({_sources(state, side.citations)})" for side in conflict.sides)
        doubt = f"the sources disagree: {' against '.join(sides)}"
    else:
        doubt = f"the answer scored {verdict.score:.2f}, and {bar.accept:.2f} is needed"
        doubt += f": {_found(verdict)}" if verdict.findings else ""
    if bar.advisory:
        return Route("answered", f"advisory: {doubt}")
    if conflict is None and verdict.score < bar.reject:
        return _missing(state, doubt)
    return Route(bar.uncertain, doubt, doubt=doubt)


def after_escalate(state: State) -> Route:
    if state.waiting is not None:
        return Route("escalated", "; ".join(dict.fromkeys(each.reason for each in state.waiting)))
    decision = state.decision
    assert decision is not None
    if decision.choice == "approve":
        return Route("answered", f"approved by {decision.by}")
    if decision.choice != "edit":
        return Route("inconclusive", refusal(decision))
    if decision.claim is None:
        return Route("answered", f"the answer was written by {decision.by}")
    message = f"a reviewer marked this claim as wrong: {decision.reason or 'no reason was given'}"
    finding = Finding(kind="reasoning_error", claim=decision.claim, message=message)
    return Route("reason", message, findings=(finding,))


def _may_plan_again(state: State) -> bool:
    described = state.description
    return not described.fixed_plan and state.planning.round < described.limits.rounds


def _unfinished(state: State) -> str | None:
    """Why the planner, which had asked to go on, could not."""
    planning = state.planning
    wanted_more = planning.plan.steps and not (planning.plan.final or state.description.fixed_plan)
    if wanted_more and not _may_plan_again(state):
        return f"the limit of {planning.round} rounds of planning was reached"
    return planning.stopped


def _missing(state: State, why: str) -> Route:
    if _may_plan_again(state):
        return Route("plan", why, doubt=why, feedback=(why,))
    return _give_up(state, why)


def _undone(state: State) -> list[StepOutcome]:
    """Writes that did not succeed. A later plan can make good a failure, but not a refusal."""
    writes = state.acting.writes
    done = {each.tool: each.round for each in writes if each.status == "succeeded"}
    return [
        each
        for each in writes
        if each.status != "succeeded"
        and (each.status not in ("failed", "skipped") or done.get(each.tool, 0) <= each.round)
    ]


def _all_done(state: State) -> bool:
    return bool(state.acting.writes) and not _undone(state)


def _verified(state: State, verdict: Verdict) -> Route:
    """A true answer does not show that everything which was asked for has been done."""
    caveats, planning, unfinished = _caveats(state, verdict), state.planning, _unfinished(state)
    if not state.env.patched(BOUNDED_PLANNING):
        return Route("answered", caveats)
    if unfinished and planning.may_write and (planning.only_act or state.acting.writes):
        return Route("inconclusive", f"the request may be only partly done: {unfinished}")
    notes = [unfinished and f"the planner had more to do, but {unfinished}", caveats]
    if planning.only_act and planning.may_write:
        notes.append("nothing was changed")
    return Route("answered", "; ".join(filter(None, notes)) or None)


def _acted(state: State) -> Route:
    return Route("answered", _caveats(state, None), only_acted=True)


def _nothing_more_to_run(state: State) -> Route:
    unread_evidence = len(state.acting.evidence) > state.drafting.evidence_seen
    if state.planning.only_act:
        if _all_done(state) and (unfinished := _unfinished(state)):
            return Route("inconclusive", f"the request may be only partly done: {unfinished}")
        if _all_done(state):
            return _acted(state)
        if state.env.patched(BOUNDED_PLANNING) and unread_evidence and not state.acting.writes:
            return Route("reason")  # a small model says "act" of a plain search
        return _give_up(state, _NO_TOOL)
    if state.description.fixed_plan and _undone(state):
        return _give_up(state)
    return Route("reason") if unread_evidence else _give_up(state)


def _setbacks(state: State) -> list[str]:
    notes = [setback(each) for each in state.acting.outcomes if went_wrong(each)] + unread(state)
    return notes if len(notes) <= 5 else [*notes[:5], f"and {len(notes) - 5} more"]


def _give_up(state: State, why: str | None = None) -> Route:
    """It has failed when something broke before any reasoning, and else it is inconclusive."""
    notes, planning, outcomes = _setbacks(state), state.planning, state.acting.outcomes
    if state.drafting.count or not notes:
        nothing = "nothing was found" if outcomes else "no tool can help"
        notes.insert(0, why or state.routing.doubt or planning.failure or nothing)
    limit = state.description.limits.rounds
    if not state.description.fixed_plan and planning.round >= limit and planning.plan.steps:
        notes.append(f"the limit of {limit} rounds of planning was reached")
    sub_agents = state.env.toolbox.sub_agents
    broke = any(each.status == "failed" and each.tool not in sub_agents for each in outcomes)
    return Route(
        "failed" if broke and not state.drafting.count else "inconclusive", "; ".join(notes)
    )


def _caveats(state: State, verdict: Verdict | None) -> str | None:
    conflicts = verdict.conflicts if verdict else ()
    settled = [f"the sources disagree; settled by {each.settled_by}" for each in conflicts]
    return "; ".join([*settled, *_setbacks(state)]) or None


def _found(verdict: Verdict) -> str:
    return "; ".join(finding.message for finding in verdict.findings[:3])


def _sources(state: State, citations: tuple[Citation, ...]) -> str:
    names = {item.id: item.source for item in state.acting.evidence}
    return ", ".join(dict.fromkeys(names.get(each.evidence, each.evidence) for each in citations))
