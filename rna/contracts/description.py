"""How an episode describes its agent, which is what lets it replay without the application."""

from __future__ import annotations

from pydantic import Field

from rna.contracts.base import Component, Frozen, Json, Score
from rna.contracts.budget import Budget, Limits
from rna.contracts.evidence import Memory
from rna.contracts.tool import ToolSpec

MACHINE_VERSION = "1"
"""Stays as it is. A change to the machine gets a marker in ``rna/machine/versions.py``."""


class Description(Frozen):
    """An agent's configuration, as recorded in the first event of each episode.

    It is what lets an episode be replayed without the application's code.

    Attributes:
        name: The agent's name.
        machine: The version of rna's state machine that ran the episode.
        instructions: The agent's instructions.
        limits: The bounds on its loops and sizes.
        budget: What an episode may spend.
        planner: The planner's description of itself.
        fixed_plan: Whether the planner runs one plan that was given in advance.
        converses: Whether the planner holds the conversation and writes the reply itself, so that
            no reasoner is called.
        reasoner: The reasoner's description of itself.
        evaluator: The evaluator's description of itself.
        policy: The policy's description of itself.
        redacts: Whether the agent has a function that redacts what is recorded.
        memory: How much of a thread is recalled, and for how long.
        audit: The share of answered episodes that is set aside for review.
        output: The JSON Schema that the answer must follow, if any.
        tools: The specs of its tools.
        agents: The descriptions of the tools that are sub-agents, by tool name.
    """

    name: str
    machine: str
    instructions: str = ""
    limits: Limits = Limits()
    budget: Budget = Budget()
    planner: Component
    fixed_plan: bool = False
    converses: bool = False
    reasoner: Component
    evaluator: Component
    policy: Component
    redacts: bool = False
    memory: Memory = Memory()
    audit: Score = 0
    output: dict[str, Json] | None = None
    tools: tuple[ToolSpec, ...] = ()
    agents: dict[str, Description] = Field(default_factory=dict)
