"""Turns a request into a plan."""

from rna.planner.base import BadPlan, Planner
from rna.planner.chat import ChatPlanner
from rna.planner.fixed import FixedPlanner
from rna.planner.keyless import KeylessPlanner, LocalPlanner
from rna.planner.tool_calling import ToolCallingPlanner

__all__ = [
    "BadPlan",
    "ChatPlanner",
    "FixedPlanner",
    "KeylessPlanner",
    "LocalPlanner",
    "Planner",
    "ToolCallingPlanner",
]
