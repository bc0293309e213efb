"""The act node: run the plan, and turn its results into evidence."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

from rna.contracts.base import Json
from rna.contracts.claims import StepVerdict
from rna.contracts.evidence import Evidence
from rna.contracts.plan import Step, StepOutcome
from rna.contracts.seams import StepRequest
from rna.contracts.updates import Gathered, Stepped
from rna.episodes.journal import Cursor, Waiting
from rna.errors import CallFailed
from rna.foundation import addresses
from rna.machine.seam_calls import consult
from rna.machine.state import State
from rna.tools import gather, retrieval_of
from rna.tools.execution import Execution, Round, execute

if TYPE_CHECKING:
    from rna.evaluator import Evaluator

Earlier = Callable[[], tuple[Evidence, ...]]

_NEAREST = 4
"""How many steps back a step's check looks, so that a long chain is not checked in square time."""


async def act(state: State) -> None:
    planned_untrusted = not state.description.fixed_plan and _has_seen_untrusted_text(state)
    execution = await execute_plan(state, untrusted=state.inquiry.untrusted or planned_untrusted)
    state.acting.evidence = gather(state.acting.outcomes, state.env.toolbox.specs)
    state.acting.setbacks = tuple(setback(each) for each in execution.outcomes if went_wrong(each))
    state.env.tell(
        lambda: Gathered(episode_id=state.env.cursor.episode_id, evidence=state.acting.evidence)
    )
    stop_if_interrupted(state, execution)


async def execute_plan(
    state: State, *, untrusted: bool, earlier: Earlier | None = None
) -> Execution:
    """Runs the plan's steps. In a conversation, ``earlier`` gives what their check may rest on."""
    described, toolbox, episode_id = (
        state.description,
        state.env.toolbox,
        state.env.cursor.episode_id,
    )
    needs = {step.id: step.needs() for step in state.planning.plan.steps}
    round = Round(
        toolbox,
        state.env.cursor.child(addresses.plan(state.planning.round)),
        state.planning.round,
        check=functools.partial(_check_step, state, needs, earlier),
        report=lambda outcome: state.env.tell(
            lambda: Stepped(episode_id=episode_id, outcome=outcome)
        ),
        decision_seconds=described.limits.decision_seconds,
        by_model=not described.fixed_plan,
        untrusted=untrusted,
        needs=needs,
        known=state.acting.by_step,
        # A fork could not tell such a retry from the one that its parent has made already.
        retries_failures=bool(state.dialogue)
        and "fork" not in state.env.cursor.journal.record.start,
    )
    execution = await execute(state.planning.plan, round)
    state.acting.outcomes += execution.outcomes
    for outcome, child in zip(execution.outcomes, execution.delegated, strict=True):
        if child is not None:
            state.acting.nested += child.steps
            state.acting.writes += [
                each.model_copy(
                    update={"step": f"{outcome.step}/{each.step}", "round": state.planning.round}
                )
                for each in child.writes
            ]
        if toolbox.specs[outcome.tool].effect == "write":
            state.acting.writes.append(outcome)
    return execution


def stop_if_interrupted(state: State, execution: Execution) -> None:
    if isinstance(execution.interruption, Waiting):
        state.acting.waiting = execution.interruption.escalations
    elif execution.interruption is not None:
        raise execution.interruption


def went_wrong(outcome: StepOutcome) -> bool:
    return outcome.status in ("failed", "denied", "rejected", "unknown")


def setback(outcome: StepOutcome) -> str:
    how = {"failed": "failed", "unknown": "has an unknown outcome"}.get(outcome.status)
    return (
        f"step {outcome.step} ({outcome.tool}) {how or f'was {outcome.status}'}: {outcome.reason}"
    )


def unread(state: State) -> list[str]:
    """What retrieval could not read."""
    specs = state.env.toolbox.specs
    found = (
        retrieval_of(each, specs[each.tool])
        for each in state.acting.outcomes
        if isinstance(each.result, dict)
    )
    return [problem for each in found if each is not None for problem in each.problems]


def _has_seen_untrusted_text(state: State) -> bool:
    """A tool's error message can carry a stranger's words as well as its result can."""
    return any(item.role in ("claim", "reply") for item in state.inquiry.memory) or any(
        not each.trusted and each.status in ("succeeded", "failed")
        for each in state.acting.outcomes
    )


async def _check_step(
    state: State,
    needs: dict[str, tuple[str, ...]],
    earlier: Earlier | None,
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
    outcomes = [*state.acting.outcomes, *(state.acting.by_step[name] for name in reversed(nearest))]
    specs = state.env.toolbox.specs
    # A value that a model wrote is what is in question, so it cannot vouch for itself.
    sound = (
        each for each in outcomes if not each.derived or specs[each.tool].returns == "passages"
    )
    evidence = gather(sound, specs) if earlier is None else earlier()
    here = here.child(addresses.STEP_CHECK)

    async def ask(evaluator: Evaluator, here: Cursor) -> object:
        if not hasattr(evaluator, "check_step"):
            return StepVerdict(passed=True, reason="this evaluator does not check steps")
        request = StepRequest(
            **state.request_fields(evidence), tool=specs[step.tool], args=args, check=names
        )
        return StepVerdict.model_validate(await evaluator.check_step(request, here))

    try:
        # This evidence is numbered for the check alone, so its ids would only mislead.
        more = {"args": args, "check": names, "evidence": None, "question": None}
        return StepVerdict.model_validate(
            await consult(state, "evaluator", here, evidence, more, ask)
        )
    except CallFailed as failure:
        return StepVerdict(passed=False, reason=f"its arguments could not be checked: {failure}")
