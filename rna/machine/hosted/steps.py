"""Runs one of a host's tool calls as a step: permitted, checked, approved and made once."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rna.contracts.base import Json
from rna.contracts.plan import REF_KEY, Plan, Step, StepOutcome
from rna.contracts.principal import Principal
from rna.contracts.tool import Tool, ToolContext, ToolSpec
from rna.foundation import addresses
from rna.foundation.values import dumps
from rna.machine.hosted.calls import HostCall
from rna.machine.nodes.act import execute_plan
from rna.machine.state import Acting, Planning, State
from rna.tools import Toolbox, with_other_code
from rna.tools.execution import Execution, writes_of


@dataclass(frozen=True)
class _Refusing(Toolbox):
    reason: str = ""

    def permit(
        self, name: str, args: dict[str, Json], principal: Principal, untrusted: bool
    ) -> dict[str, Json]:
        return {"effect": "deny", "rule": "registry", "reason": self.reason}


def step_of(id: str, request: Mapping[str, Json], *, repeat: bool = False) -> Step:
    """Arguments that a plan would read as a reference are kept as JSON text."""
    name, args = re.sub(r"[^\w.\-]", "_", request["name"])[:64] or "_", request["args"]
    if f'"{REF_KEY}":' in dumps(args):
        args = {"json": dumps(args)}
    return Step(id=id, tool=name, args=args, repeat=repeat)


def toolbox_for(state: State, step: Step, call: HostCall) -> Toolbox:
    """The one tool that ``step`` names, with the host's code behind it."""

    async def invoke(args: dict[str, Json], context: ToolContext[Any]) -> object:
        assert call.perform is not None
        return await call.perform(args, context)

    toolbox, name = state.env.toolbox, step.tool
    specs = {name: ToolSpec(name=name), **toolbox.specs}
    declared = toolbox.code(name) if name == call.request["name"] else None
    if toolbox.tools is None:
        return dataclasses.replace(toolbox, specs=specs)
    if not state.env.cursor.journal.record.start["host"].get("declared"):
        tools = {name: Tool(specs[name], invoke, dict)}
    elif declared is None or name not in toolbox.specs:
        return _Refusing(specs, {}, toolbox.policy, reason=f"{name} is not a declared tool")
    elif step.args != call.request["args"]:
        return _Refusing(specs, {}, toolbox.policy, reason=f"its arguments hold {REF_KEY}")
    else:
        tools = {name: with_other_code(declared, invoke)}
    return dataclasses.replace(toolbox, specs=specs, tools=tools)


async def run_step(state: State, step: Step, call: HostCall, *, checked: bool) -> Execution:
    """A host's calls run side by side, so each is a plan of one step with a state of its own."""
    assert state.dialogue is not None
    env = dataclasses.replace(
        state.env,
        toolbox=toolbox_for(state, step, call),
        description=state.description.model_copy(update={"fixed_plan": not checked}),
    )
    planning = Planning(round=state.planning.round, plan=Plan(steps=(step,), final=False))
    own = dataclasses.replace(state, env=env, planning=planning, acting=Acting())
    earlier = tuple(
        item
        for item in state.dialogue.evidence
        if not {"status", "derived"}.intersection(item.metadata)
    )
    return await execute_plan(own, untrusted=state.dialogue.untrusted, earlier=lambda: earlier)


def abandon(state: State, address: str, step: Step) -> StepOutcome:
    """The outcome of a step that the host went on without."""
    journal = state.env.cursor.journal
    began = addresses.join(address, addresses.attempt(1)) in journal.record.intents
    outcome = StepOutcome(
        step=step.id,
        round=state.planning.round,
        tool=step.tool,
        args=step.args,
        status="unknown" if began else "skipped",
        reason="the application went on without waiting for this call",
    )
    writes_of(journal).settle(address, outcome, paused=False)
    return outcome


def follows_another_write(step: Step, writes: list[StepOutcome]) -> bool:
    """To set A, then B, then A again is a real repeat, which the first A's result would hide."""
    made = [each for each in writes if each.same_as is None]
    same = [each for each in made if each.tool == step.tool and _covers(each.args, step.args)]
    return bool(same) and any(
        each.status == "succeeded" and each.round > same[-1].round for each in made
    )


def _covers(final: Mapping[str, Json], asked: Mapping[str, Json]) -> bool:
    return all(name in final and final[name] == value for name, value in asked.items())
