"""Everything that can be wrong with a plan, found before any of it runs."""

from __future__ import annotations

import graphlib
from collections import Counter
from collections.abc import Callable, Collection

from rna.contracts.plan import Plan, Step

_MOST = 20


def problems_in(
    plan: Plan,
    *,
    registered: Collection[str],
    visible: Collection[str],
    earlier: Collection[str],
    max_steps: int,
    argument_problem: Callable[[Step], str | None],
) -> list[str]:
    """``earlier`` are the steps that succeeded in earlier rounds.

    A registered tool that is not ``visible`` passes without a word about its arguments: the
    executor refuses it, and that refusal is recorded.
    """
    if len(plan.steps) > max_steps:
        return [f"the plan has {len(plan.steps)} steps, and at most {max_steps} are allowed"]
    ids = Counter(step.id for step in plan.steps)
    problems = [f"{count} steps have the id {name!r}" for name, count in ids.items() if count > 1]
    needs = {step.id: step.needs() for step in plan.steps}
    for step in plan.steps:
        if step.tool not in registered:
            offered = ", ".join(visible) or "none"
            problems.append(
                f"step {step.id}: there is no tool {step.tool!r}; the tools are: {offered}"
            )
        elif step.tool in visible and (problem := argument_problem(step)):
            problems.append(f"step {step.id}: bad arguments for {step.tool}: {problem}")
        problems += [
            f"step {step.id}: it needs {name!r}, which is no step of this plan or earlier result"
            for name in needs[step.id]
            if name not in ids and name not in earlier
        ]
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        problems.append(f"these steps form a cycle: {' → '.join(error.args[1][:_MOST])}")
    return problems[:_MOST]
