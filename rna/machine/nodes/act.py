"""The act node: run the plan, and turn its results into evidence."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rna.contracts.base import Json
from rna.contracts.claims import StepVerdict
from rna.contracts.evidence import Evidence
from rna.contracts.plan import Step, StepOutcome
from rna.contracts.seams import StepRequest
from rna.contracts.updates import Gathered, Stepped
from rna.episodes.cursor import Cursor, Waiting
from rna.errors import CallFailed
from rna.machine.state import Run
from rna.tools.evidence import gather, retrieval_of
from rna.tools.executor import Execution, execute
from rna.tools.steps import Round

if TYPE_CHECKING:
    from rna.evaluator.base import Evaluator

_NEAREST = 4
"""How many steps back a step's check looks, so that a long chain is not checked in square time."""


async def act(run: Run) -> None:
    planned_untrusted = not run.description.fixed_plan and _has_seen_untrusted_text(run)
    execution = await execute_plan(run, untrusted=run.untrusted or planned_untrusted)
    run.evidence = gather(run.outcomes, run.parts.toolbox.specs)
    run.feedback = tuple(setback(each) for each in execution.outcomes if went_wrong(each))
    run.tell(lambda: Gathered(episode_id=run.cursor.episode_id, evidence=run.evidence))
    stop_if_interrupted(run, execution)


async def execute_plan(
    run: Run, *, untrusted: bool, earlier: Sequence[Evidence] | None = None
) -> Execution:
    """Runs the plan's steps. In a conversation, ``earlier`` is what their check may rest on."""
    described, toolbox, episode_id = run.description, run.parts.toolbox, run.cursor.episode_id
    needs = {step.id: step.needs() for step in run.plan.steps}
    round = Round(
        toolbox,
        run.cursor.child(f"plan.{run.round}"),
        run.round,
        check=functools.partial(_check_step, run, needs, earlier),
        report=lambda outcome: run.tell(lambda: Stepped(episode_id=episode_id, outcome=outcome)),
        decision_seconds=described.limits.decision_seconds,
        by_model=not described.fixed_plan,
        untrusted=untrusted,
        needs=needs,
        known=run.known,
    )
    execution = await execute(run.plan, round)
    run.outcomes += execution.outcomes
    for outcome, child in zip(execution.outcomes, execution.delegated, strict=True):
        if child is not None:
            run.nested += child.steps
            run.writes += [
                each.model_copy(update={"step": f"{outcome.step}/{each.step}", "round": run.round})
                for each in child.writes
            ]
        if toolbox.specs[outcome.tool].effect == "write":
            run.writes.append(outcome)
    return execution


def stop_if_interrupted(run: Run, execution: Execution) -> None:
    if isinstance(execution.interruption, Waiting):
        run.waiting = execution.interruption.escalations
    elif execution.interruption is not None:
        raise execution.interruption


def went_wrong(outcome: StepOutcome) -> bool:
    return outcome.status in ("failed", "denied", "rejected", "unknown")


def setback(outcome: StepOutcome) -> str:
    how = {"failed": "failed", "unknown": "has an unknown outcome"}.get(outcome.status)
    return (
        f"step {outcome.step} ({outcome.tool}) {how or f'was {outcome.status}'}: {outcome.reason}"
    )


def unread(run: Run) -> list[str]:
    """What retrieval could not read."""
    specs = run.parts.toolbox.specs
    found = (
        retrieval_of(each, specs[each.tool])
        for each in run.outcomes
        if isinstance(each.result, dict)
    )
    return [problem for each in found if each is not None for problem in each.problems]


def _has_seen_untrusted_text(run: Run) -> bool:
    """A tool's error message can carry a stranger's words as well as its result can."""
    return any(item.role in ("claim", "reply") for item in run.memory) or any(
        not each.trusted and each.status in ("succeeded", "failed") for each in run.outcomes
    )


async def _check_step(
    run: Run,
    needs: dict[str, tuple[str, ...]],
    earlier: Sequence[Evidence] | None,
    here: Cursor,
    step: Step,
    args: dict[str, Json],
    names: tuple[str, ...],
) -> StepVerdict:
    """The evaluator sees only what the step waited for: anything else would depend on timing."""
    nearest = [name for name in needs[step.id] if name in needs]
    for name in nearest:
        if len(nearest) < _NEAREST:
            nearest += [each for each in needs[name] if each in needs and each not in nearest]
    outcomes = [*run.outcomes, *(run.known[name] for name in reversed(nearest))]
    specs = run.parts.toolbox.specs
    # A value that a model wrote is what is in question, so it cannot vouch for itself.
    sound = (
        each for each in outcomes if not each.derived or specs[each.tool].returns == "passages"
    )
    evidence = gather(sound, specs) if earlier is None else tuple(earlier)
    here = here.child("check")

    async def ask(evaluator: Evaluator, here: Cursor) -> object:
        if not hasattr(evaluator, "check_step"):
            return StepVerdict(passed=True, reason="this evaluator does not check steps")
        request = StepRequest(**run.shared(evidence), tool=specs[step.tool], args=args, check=names)
        return StepVerdict.model_validate(await evaluator.check_step(request, here))

    try:
        # This evidence is numbered for the check alone, so its ids would only mislead.
        more = {"args": args, "check": names, "evidence": None, "question": None}
        return StepVerdict.model_validate(await run.consult("evaluator", here, evidence, more, ask))
    except CallFailed as failure:
        return StepVerdict(passed=False, reason=f"its arguments could not be checked: {failure}")
