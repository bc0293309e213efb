"""Runs a plan as dataflow: a step starts when its own inputs are ready."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass

from rna.contracts.plan import Plan, StepOutcome
from rna.episodes.journal import EndOfRecord, Paused, Waiting
from rna.errors import BusyError, Halted
from rna.tools.execution.step import Round, StepRun
from rna.tools.toolbox import Delegated


@dataclass(frozen=True)
class Execution:
    """Outcomes in the plan's order, whatever order they came in."""

    outcomes: tuple[StepOutcome, ...]
    delegated: tuple[Delegated | None, ...]
    interruption: Paused | Halted | None


async def execute(plan: Plan, round: Round) -> Execution:
    """Lets everything that can run finish."""
    known = round.known
    runs = {step.id: StepRun(round, step) for step in plan.steps}
    loop = asyncio.get_running_loop()
    done: dict[str, asyncio.Future[StepOutcome]] = {name: loop.create_future() for name in runs}

    async def run(name: str, needs: tuple[str, ...]) -> None:
        inputs = {each: await done[each] if each in done else known[each] for each in needs}
        known[name] = await runs[name].run(inputs)
        done[name].set_result(known[name])

    tasks = [asyncio.create_task(run(name, needs)) for name, needs in round.needs.items()]
    try:
        # Unlike gather, this does not pass a cancellation straight on to a write in flight.
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
        for task in ended:
            task.result()
    except BaseException:
        await _stop(tasks, round)
        raise
    return Execution(
        tuple(done[name].result() for name in runs),
        tuple(each.delegated for each in runs.values()),
        _foremost([each.interruption for each in runs.values() if each.interruption]),
    )


async def _stop(tasks: list[asyncio.Task[None]], round: Round) -> None:
    """The run cannot go on. A write in flight is let finish, so that its outcome is known."""
    journal = round.cursor.journal
    journal.stopped = journal.stopped or BusyError("The episode was left for another driver.")
    try:
        if journal.live is not None:
            await journal.live.writes_finished()
    finally:
        for task in tasks:
            task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


def _foremost(interruptions: list[Paused | Halted]) -> Paused | Halted | None:
    waiting = [each for each in interruptions if isinstance(each, Waiting)]
    halts = sorted(
        (each for each in interruptions if isinstance(each, Halted)),
        key=lambda halt: halt.code != "cancelled",
    )
    for each in interruptions:
        if isinstance(each, EndOfRecord):
            return each
    if waiting:
        return Waiting(*(asked for each in waiting for asked in each.escalations))
    return halts[0] if halts else None
