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
    """``agents`` describes the tools that are sub-agents, by tool name."""

    name: str
    machine: str
    instructions: str = ""
    limits: Limits = Limits()
    budget: Budget = Budget()
    planner: Component
    fixed_plan: bool = False
    converses: bool = False
    """The planner holds the conversation and writes the reply itself, so no reasoner is called."""
    reasoner: Component
    evaluator: Component
    policy: Component
    redacts: bool = False
    memory: Memory = Memory()
    audit: Score = 0
    output: dict[str, Json] | None = None
    """The JSON Schema that the answer must follow."""
    tools: tuple[ToolSpec, ...] = ()
    agents: dict[str, Description] = Field(default_factory=dict)
