"""The plan node: ask the planner until its plan is valid, a bounded number of times."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager

from rna.contracts.base import Json
from rna.contracts.plan import Plan
from rna.contracts.schemas import defaults_of
from rna.contracts.seams import PlanRequest
from rna.contracts.tool import ToolSpec
from rna.contracts.updates import Planned
from rna.episodes import telemetry
from rna.episodes.cursor import Cursor
from rna.episodes.values import digest
from rna.errors import CallFailed
from rna.machine.state import Run
from rna.planner import fixed
from rna.planner.base import BadPlan, Planner
from rna.planner.validation import problems_in
from rna.tools.evidence import pack


async def plan(run: Run) -> None:
    if not run.round and run.memory:
        await _restate(run)
    run.round += 1
    here = run.cursor.child(f"plan.{run.round}")
    described, toolbox = run.description, run.parts.toolbox
    if described.fixed_plan:
        visible, attempts = list(toolbox.specs), 1
    else:
        visible = await recorded_check(run, here, "tools", lambda: toolbox.visible(here.principal))
        attempts = described.limits.plan_attempts
    problems: list[str] = []
    for attempt in range(1, attempts + 1):
        proposed = await _propose(run, here.child(f"draft.{attempt}"), visible, problems)
        if isinstance(proposed, str):
            problems = [proposed]
        elif not (problems := await _validate(run, here, attempt, proposed, visible)):
            run.unfinished = None
            run.only_act = proposed.goal == "act" or (run.only_act and not proposed.steps)
            if run.bounded and _only_repeats(proposed, run):
                run.unfinished = None if proposed.final else "the planner only repeated itself"
                proposed = Plan()
            run.plan = proposed
            run.may_write = any(toolbox.specs[name].effect == "write" for name in visible)
            run.tell(lambda: Planned(episode_id=here.episode_id, round=run.round, plan=run.plan))
            return
    tries = f" in {attempts} attempts" if attempts > 1 else ""
    reason = f"the planner made no valid plan{tries}: {'; '.join(problems)}"
    if not run.outcomes:
        raise CallFailed(reason)
    run.unfinished = None if run.plan.final else reason
    run.plan, run.doubt = Plan(), run.doubt or reason  # what has been gathered may be enough


def _only_repeats(plan: Plan, run: Run) -> bool:
    """Whether every step is a read that has succeeded, with nothing written since."""
    specs, seen = run.parts.toolbox.specs, set[str]()
    for done in run.outcomes:
        if specs[done.tool].effect == "write" or done.tool in run.parts.toolbox.delegates:
            seen.clear()
        elif done.status == "succeeded":
            seen.add(_call(specs[done.tool], done.args))
    return bool(plan.steps) and all(_call(specs[s.tool], s.args) in seen for s in plan.steps)


def _call(tool: ToolSpec, args: dict[str, Json]) -> str:
    """The same whether or not an argument that has its default is written out."""
    return digest([tool.name, defaults_of(tool.parameters) | args])


async def _restate(run: Run) -> None:
    here, code = run.cursor.child("plan.0"), run.parts.seams["planner"].code
    if hasattr(code, "restate") or here.address in here.journal.record.results:
        asked = run.question
        run.question = await run.consult(
            "planner",
            here,
            (),
            {},
            lambda planner, inside: planner.restate(asked, run.memory, inside),
        )
        run.asked = None if run.question == asked else asked


async def _propose(run: Run, here: Cursor, visible: list[str], problems: list[str]) -> Plan | str:
    described = run.description
    evidence, _ = pack(run.evidence, described.limits.context_tokens)
    more = {
        "tools": not described.fixed_plan and visible,
        "feedback": run.feedback,
        "problems": problems,
    }

    async def ask(planner: Planner, here: Cursor) -> object:
        request = PlanRequest(
            **run.shared(evidence),
            tools=tuple(run.parts.toolbox.specs[name] for name in visible),
            round=run.round,
            rounds_left=described.limits.rounds - run.round if run.bounded else None,
            max_steps=described.limits.steps,
            budget=described.budget,
            done=tuple(run.outcomes),
            feedback=run.feedback,
            problems=tuple(problems),
        )
        with plan_span(run, here):
            try:
                return Plan.model_validate(await planner.plan(request, here))
            except BadPlan as error:
                return str(error)

    proposed = await run.consult("planner", here, evidence, more, ask)
    return proposed if isinstance(proposed, str) else Plan.model_validate(proposed)


def plan_span(run: Run, here: Cursor) -> AbstractContextManager[object]:
    quiet = here.journal.live is None or here.address in here.journal.record.results
    name = run.description.name
    return telemetry.operation("plan", name, here.episode_id, here.address, quiet=quiet)


async def _validate(
    run: Run, here: Cursor, attempt: int, plan: Plan, visible: list[str]
) -> list[str]:
    described, toolbox = run.description, run.parts.toolbox
    problems: list[str] = await recorded_check(
        run,
        here,
        f"problems.{attempt}",
        lambda: problems_in(
            plan,
            registered=toolbox.specs,
            visible=visible,
            earlier={name for name, done in run.known.items() if done.status == "succeeded"},
            max_steps=fixed.MAX_STEPS if described.fixed_plan else described.limits.steps,
            argument_problem=toolbox.argument_problem,
        ),
    )
    return problems


async def recorded_check(run: Run, here: Cursor, key: str, compute: Callable[[], object]) -> Json:
    """Something that only the application's tools and policy can say, so it is recorded."""

    async def body() -> object:
        return compute()

    present = run.parts.toolbox.policy is not None
    return await here.journal.enclose(
        here.at(key), {}, body if present else None, kind="check", name=key.partition(".")[0]
    )
