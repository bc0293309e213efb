"""The state machine.

::

                ┌─────── missing evidence, failed step ───────┐
                ▼                                             │
    request → plan → act ──────────→ reason ──────────→ evaluate ──→ answered
                      │                ▲                  │ │ │
                      │                └ repair a claim ──┘ │ └────→ inconclusive
                      │                                     ▼
                      └── uncertain step, approval ────→ escalate ─→ a person decides; resume

In a conversation the model writes its own reply, so there is no reason node::

                ┌── results ──┐
                ▼             │
    message → plan ────────→ act ──→ escalate ─→ a person decides; resume
              │ ▲
              ▼ └ repair
            evaluate ──→ answered, replied or inconclusive

It has no checkpointer. Resuming runs it again from the top, and the journal serves whatever has
already happened. Every loop is bounded by `Limits`, or passes through a person.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Awaitable, Callable
from typing import Any, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command

from rna.contracts.result import Result
from rna.errors import CallFailed, Halted
from rna.foundation import addresses
from rna.machine import routes
from rna.machine.dialogue import nodes as turn
from rna.machine.dialogue import result as turn_result
from rna.machine.dialogue import routes as turn_routes
from rna.machine.nodes.act import act
from rna.machine.nodes.escalate import escalate
from rna.machine.nodes.evaluate import evaluate
from rna.machine.nodes.plan import plan
from rna.machine.nodes.reason import reason
from rna.machine.result import result_of
from rna.machine.state import Route, State

Work = Callable[[State], Awaitable[None]]
Choose = Callable[[State], Route]
Node = Callable[[State], Awaitable[Route]]


class GraphState(TypedDict, total=False):
    state: State
    ending: Route


async def _advance(state: State, work: Work, choose: Choose) -> Route:
    try:
        await work(state)
        route = choose(state)
    except (Halted, CallFailed) as error:
        route = _stopped(error)
    if state.waiting is not None:
        return route  # not yet a route: after the decision, this node ends another way
    state.routing.follow(route)
    try:
        state.env.cursor.route(
            addresses.route(state.routing.count), route.to, route.why, admit=route.to in NODES
        )
    except Halted as halt:
        return _stopped(halt)
    return route


def _stopped(error: Halted | CallFailed) -> Route:
    if isinstance(error, CallFailed):
        return Route("failed", str(error))
    return Route("cancelled" if error.code == "cancelled" else "inconclusive", str(error))


def _step(work: Work, choose: Choose) -> Node:
    return functools.partial(_advance, work=work, choose=choose)


async def _converse(state: State) -> Route:
    """Plans and acts until the model has a reply.

    The two share a node, because going through LangGraph between them would add a third to the
    time of each tool call. Their routes are recorded all the same.
    """
    route = Route("plan")
    while route.to == "plan":
        route = await _advance(state, turn.plan, turn_routes.after_plan)
        if route.to == "act":
            route = await _advance(state, turn.act, turn_routes.after_act)
    return route


# Each node, and where it can go other than to an ending.
NODES: dict[str, tuple[Node, tuple[str, ...]]] = {
    "plan": (_step(plan, routes.after_plan), ("act", "reason")),
    "act": (_step(act, routes.after_act), ("reason", "plan", "escalate")),
    "reason": (_step(reason, routes.after_reason), ("evaluate", "plan")),
    "evaluate": (_step(evaluate, routes.after_evaluate), ("reason", "plan", "escalate")),
    "escalate": (_step(escalate, routes.after_escalate), ("reason",)),
}
DIALOGUE_NODES: dict[str, tuple[Node, tuple[str, ...]]] = {
    "plan": (_converse, ("evaluate", "escalate")),
    "evaluate": (_step(turn.evaluate, turn_routes.after_evaluate), ("plan",)),
    "escalate": (_step(escalate, routes.after_escalate), ()),
}


def _commanding(run: Node) -> Any:
    async def node(graph_state: GraphState) -> Command[str]:
        route = await run(graph_state["state"])
        if route.to in NODES:
            return Command(goto=route.to)
        return Command(goto=END, update={"ending": route})

    return node


@functools.cache
def machine(converses: bool = False) -> CompiledStateGraph[GraphState]:
    graph = StateGraph(GraphState)
    graph.add_edge(START, "plan")
    for name, (run, onward) in (DIALOGUE_NODES if converses else NODES).items():
        graph.add_node(name, _commanding(run), destinations=(*onward, END))
    return graph.compile(checkpointer=False, name="rna")


async def run_machine(state: State) -> Result:
    # The bounds are the machine's own. LangGraph's would end in an error, not in a result.
    graph = machine(True) if state.dialogue else machine()
    final = await graph.ainvoke({"state": state}, {"recursion_limit": sys.maxsize})
    return (turn_result.result_of if state.dialogue else result_of)(state, final["ending"])
