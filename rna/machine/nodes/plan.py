"""The plan node: ask the planner until its plan is valid, a bounded number of times."""

from __future__ import annotations

from contextlib import AbstractContextManager

from rna.contracts.base import Json
from rna.contracts.plan import Plan
from rna.contracts.seams import PlanRequest
from rna.contracts.tool import ToolSpec
from rna.contracts.updates import Planned
from rna.episodes import telemetry
from rna.episodes.journal import Cursor
from rna.errors import CallFailed
from rna.foundation import addresses
from rna.foundation.schemas import defaults_of
from rna.foundation.values import digest
from rna.machine.seam_calls import consult, recorded_check
from rna.machine.state import State
from rna.machine.versions import BOUNDED_PLANNING
from rna.planner import MAX_STEPS, BadPlan, Planner, problems_in
from rna.tools import pack


async def plan(state: State) -> None:
    if not state.planning.round and state.inquiry.memory:
        await _restate(state)
    state.planning.round += 1
    here = state.env.cursor.child(addresses.plan(state.planning.round))
    described, toolbox = state.description, state.env.toolbox
    if described.fixed_plan:
        visible, attempts = list(toolbox.specs), 1
    else:
        visible = await recorded_check(
            state, here, addresses.VISIBLE_TOOLS, lambda: toolbox.visible(here.principal)
        )
        attempts = described.limits.plan_attempts
    problems: list[str] = []
    for attempt in range(1, attempts + 1):
        proposed = await _propose(state, here.child(addresses.proposal(attempt)), visible, problems)
        if isinstance(proposed, str):
            problems = [proposed]
        elif not (problems := await _validate(state, here, attempt, proposed, visible)):
            state.planning.stopped = None
            state.planning.only_act = proposed.goal == "act" or (
                state.planning.only_act and not proposed.steps
            )
            if state.env.patched(BOUNDED_PLANNING) and _only_repeats(proposed, state):
                state.planning.stopped = (
                    None if proposed.final else "the planner only repeated itself"
                )
                proposed = Plan()
            state.planning.plan = proposed
            state.planning.may_write = any(
                toolbox.specs[name].effect == "write" for name in visible
            )
            state.env.tell(
                lambda: Planned(
                    episode_id=here.episode_id, round=state.planning.round, plan=state.planning.plan
                )
            )
            return
    tries = f" in {attempts} attempts" if attempts > 1 else ""
    reason = f"the planner made no valid plan{tries}: {'; '.join(problems)}"
    if not state.acting.outcomes:
        raise CallFailed(reason)
    state.planning.stopped = None if state.planning.plan.final else reason
    state.planning.plan = Plan()  # what has been gathered may be enough
    state.planning.failure = state.planning.failure or reason


def _only_repeats(plan: Plan, state: State) -> bool:
    """Whether every step is a read that has succeeded, with nothing written since."""
    specs, seen = state.env.toolbox.specs, set[str]()
    for done in state.acting.outcomes:
        if specs[done.tool].effect == "write" or done.tool in state.env.toolbox.sub_agents:
            seen.clear()
        elif done.status == "succeeded":
            seen.add(_call(specs[done.tool], done.args))
    return bool(plan.steps) and all(_call(specs[s.tool], s.args) in seen for s in plan.steps)


def _call(tool: ToolSpec, args: dict[str, Json]) -> str:
    """The same whether or not an argument that has its default is written out."""
    return digest([tool.name, defaults_of(tool.parameters) | args])


async def _restate(state: State) -> None:
    here, code = state.env.cursor.child(addresses.plan(0)), state.env.seams["planner"].code
    if hasattr(code, "restate") or here.address in here.journal.record.results:
        asked = state.inquiry.question
        state.inquiry.question = await consult(
            state,
            "planner",
            here,
            (),
            {},
            lambda planner, inside: planner.restate(asked, state.inquiry.memory, inside),
        )
        state.inquiry.original = None if state.inquiry.question == asked else asked


async def _propose(
    state: State, here: Cursor, visible: list[str], problems: list[str]
) -> Plan | str:
    described = state.description
    evidence, _ = pack(state.acting.evidence, described.limits.context_tokens)
    more = {
        "tools": not described.fixed_plan and visible,
        "feedback": state.routing.last.feedback,
        "problems": problems,
    }

    async def ask(planner: Planner, here: Cursor) -> object:
        request = PlanRequest(
            **state.request_fields(evidence),
            tools=tuple(state.env.toolbox.specs[name] for name in visible),
            round=state.planning.round,
            rounds_left=described.limits.rounds - state.planning.round
            if state.env.patched(BOUNDED_PLANNING)
            else None,
            max_steps=described.limits.steps,
            budget=described.budget,
            done=tuple(state.acting.outcomes),
            feedback=state.routing.last.feedback,
            problems=tuple(problems),
        )
        with plan_span(state, here):
            try:
                return Plan.model_validate(await planner.plan(request, here))
            except BadPlan as error:
                return str(error)

    proposed = await consult(state, "planner", here, evidence, more, ask)
    return proposed if isinstance(proposed, str) else Plan.model_validate(proposed)


def plan_span(state: State, here: Cursor) -> AbstractContextManager[object]:
    quiet = here.journal.live is None or here.address in here.journal.record.results
    name = state.description.name
    return telemetry.operation("plan", name, here.episode_id, here.address, quiet=quiet)


async def _validate(
    state: State, here: Cursor, attempt: int, plan: Plan, visible: list[str]
) -> list[str]:
    described, toolbox = state.description, state.env.toolbox
    problems: list[str] = await recorded_check(
        state,
        here,
        addresses.problems(attempt),
        lambda: problems_in(
            plan,
            registered=toolbox.specs,
            visible=visible,
            earlier={
                name for name, done in state.acting.by_step.items() if done.status == "succeeded"
            },
            max_steps=MAX_STEPS if described.fixed_plan else described.limits.steps,
            argument_problem=toolbox.argument_problem,
        ),
    )
    return problems
