"""Agents whose answers and actions can be defended afterwards.

Names are imported on first use, so that the command line starts without LangGraph or Chroma.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from rna import _aliases

_aliases.install()

if TYPE_CHECKING:
    from rna.agent import Agent as Agent
    from rna.contracts.budget import Allowance as Allowance
    from rna.contracts.budget import Budget as Budget
    from rna.contracts.budget import Limits as Limits
    from rna.contracts.claims import Thresholds as Thresholds
    from rna.contracts.context import Context as Context
    from rna.contracts.escalation import Escalation as Escalation
    from rna.contracts.evidence import Memory as Memory
    from rna.contracts.evidence import Passage as Passage
    from rna.contracts.plan import Plan as Plan
    from rna.contracts.plan import Ref as Ref
    from rna.contracts.plan import Step as Step
    from rna.contracts.principal import Principal as Principal
    from rna.contracts.result import Result as Result
    from rna.contracts.result import Status as Status
    from rna.contracts.tool import Tool as Tool
    from rna.contracts.tool import ToolContext as ToolContext
    from rna.episodes.audit import Audit as Audit
    from rna.episodes.secrets import Secret as Secret
    from rna.episodes.store import Store as Store
    from rna.errors import RnaError as RnaError
    from rna.evaluator.base import Evaluator as Evaluator
    from rna.evaluator.claims import ClaimEvaluator as ClaimEvaluator
    from rna.knowledge.files import Files as Files
    from rna.knowledge.knowledge import Knowledge as Knowledge
    from rna.models.chat.client import Chat as Chat
    from rna.models.chat.pricing import Price as Price
    from rna.planner.base import Planner as Planner
    from rna.planner.chat import ChatPlanner as ChatPlanner
    from rna.planner.fixed import FixedPlanner as FixedPlanner
    from rna.planner.tool_calling import ToolCallingPlanner as ToolCallingPlanner
    from rna.reasoner.base import Reasoner as Reasoner
    from rna.reasoner.chat import ChatReasoner as ChatReasoner
    from rna.tools.policy import Policy as Policy
    from rna.tools.policy import ToolCall as ToolCall
    from rna.tools.registry import tool as tool

_HOMES = {
    "Agent": "rna.agent",
    "Allowance": "rna.contracts.budget",
    "Audit": "rna.episodes.audit",
    "Budget": "rna.contracts.budget",
    "Chat": "rna.models.chat.client",
    "ChatPlanner": "rna.planner.chat",
    "ChatReasoner": "rna.reasoner.chat",
    "ClaimEvaluator": "rna.evaluator.claims",
    "Context": "rna.contracts.context",
    "Escalation": "rna.contracts.escalation",
    "Evaluator": "rna.evaluator.base",
    "Files": "rna.knowledge.files",
    "FixedPlanner": "rna.planner.fixed",
    "Knowledge": "rna.knowledge.knowledge",
    "Limits": "rna.contracts.budget",
    "Memory": "rna.contracts.evidence",
    "Passage": "rna.contracts.evidence",
    "Plan": "rna.contracts.plan",
    "Planner": "rna.planner.base",
    "Policy": "rna.tools.policy",
    "Price": "rna.models.chat.pricing",
    "Principal": "rna.contracts.principal",
    "Reasoner": "rna.reasoner.base",
    "Ref": "rna.contracts.plan",
    "Result": "rna.contracts.result",
    "RnaError": "rna.errors",
    "Secret": "rna.episodes.secrets",
    "Status": "rna.contracts.result",
    "Step": "rna.contracts.plan",
    "Store": "rna.episodes.store",
    "Thresholds": "rna.contracts.claims",
    "Tool": "rna.contracts.tool",
    "ToolCall": "rna.tools.policy",
    "ToolCallingPlanner": "rna.planner.tool_calling",
    "ToolContext": "rna.contracts.tool",
    "tool": "rna.tools.registry",
}
__all__ = list(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'rna' has no attribute {name!r}")
        return getattr(_import_module(_HOMES[name]), name)

    def __dir__():
        return __all__
