"""Builds and reads addresses. No other module knows how one is spelt.

An address names a call by its place in an episode's structure, and never by when it arrived::

    plan.2/step.lookup/attempt.1          the first attempt at the step "lookup" of the second plan
    plan.1/step.pay/agent/reason.1        the first draft of the sub-agent that the step "pay" ran

Addresses are stored, so an existing spelling never changes.
"""

from __future__ import annotations

import re

RECALL = "memory/recall"
RECALL_PLACEHOLDERS = "memory/placeholders"
REMEMBER = "memory/remember"

# The keys under a plan.
VISIBLE_TOOLS = "tools"

# The keys under a step.
STEP_CHECK = "check"
ADMISSION = "admission"
SUB_AGENT = "agent"
COMPOSITE = "run"

# The keys under a sub-agent, and the one under an escalation.
START = "start"
END = "end"
DECISION = "decision"

_INSIDE_A_SUB_AGENT = f"/{SUB_AGENT}/"
_STEP = re.compile(r"/step\.([^/]+)")
_ROUND = re.compile(r"plan\.(\d+)")
_SEAMS = {"reason": "reasoner", "evaluate": "evaluator", "memory": "memory"}


def plan(round: int) -> str:
    """Round 0 is where a planner restates a follow-up question."""
    return f"plan.{round}"


def proposal(attempt: int) -> str:
    return f"draft.{attempt}"


def problems(attempt: int) -> str:
    return f"problems.{attempt}"


def step(id: str) -> str:
    return f"step.{id}"


def attempt(number: int) -> str:
    return f"attempt.{number}"


def permission(edit: int = 0) -> str:
    """A step's permission, or the one that is settled again after a reviewer's edit."""
    return f"permission.{edit}" if edit else "permission"


def confirmation(edit: int = 0) -> str:
    return f"confirm.{edit}" if edit else "confirm"


def approval(number: int) -> str:
    return f"ask.{number}"


def unknown_outcome(attempt: int) -> str:
    return f"unknown.{attempt}"


def reason(draft: int) -> str:
    return f"reason.{draft}"


def evaluate(draft: int) -> str:
    return f"evaluate.{draft}"


def reply_check(round: int, piece: int) -> str:
    """The check of one piece of a turn's reply."""
    return f"evaluate.{round}.{piece}"


def streamed_sentence(round: int, number: int) -> str:
    return f"evaluate.{round}.heard.{number}"


def output_check(node: str) -> str:
    return f"{node}.output"


def review(draft: int) -> str:
    return f"review.{draft}"


def route(number: int) -> str:
    return f"route.{number}"


def upgraded(version: object) -> str:
    """Where newer code runs, clear of any calls that older code left when it crashed."""
    return f"upgraded.{version}"


def join(*keys: str) -> str:
    return "/".join(filter(None, keys))


def parent(address: str) -> str:
    return address.rpartition("/")[0]


def last_key(address: str) -> str:
    return address.rpartition("/")[2]


def first_key(address: str) -> str:
    return address.partition("/")[0]


def under(address: str, prefix: str) -> bool:
    """Whether ``address`` is ``prefix``, or lies inside it. All lie inside the empty one."""
    return not prefix or address == prefix or address.startswith(prefix + "/")


def within_agent(address: str) -> str:
    """``address`` as the innermost sub-agent that it belongs to sees it."""
    return address.rpartition(_INSIDE_A_SUB_AGENT)[2]


def depth(address: str) -> int:
    """How many sub-agents down ``address`` lies."""
    return address.count(_INSIDE_A_SUB_AGENT)


def step_ids(address: str) -> list[str]:
    """The ids of the steps that lead to ``address``, through any sub-agents."""
    return _STEP.findall(address)


def round_of(address: str) -> int:
    """The root agent's round of planning that ``address`` lies in, or 0 if it lies in none."""
    return int(found[1]) if (found := _ROUND.match(address)) else 0


def number_of(address: str, node: str, prefix: str = "") -> int | None:
    """2 for the address ``reason.2`` and the node ``reason``, in the agent at ``prefix``."""
    found = re.fullmatch(rf"{re.escape(join(prefix, node))}\.(\d+)", address)
    return int(found[1]) if found else None


def is_proposal(address: str, prefix: str = "") -> bool:
    """Whether it is the planner's own call, in the agent at ``prefix``."""
    round = parent(address)
    return None not in (number_of(round, "plan", prefix), number_of(address, "draft", round))


def seam_of(address: str) -> str:
    """The seam that made the call at ``address``, in the innermost agent."""
    node, _, rest = within_agent(address).partition("/")
    if node.startswith("plan."):
        if not rest.startswith("step."):
            return "planner"
        return "evaluator" if f"/{STEP_CHECK}" in rest else "tools"
    return _SEAMS.get(node.partition(".")[0], "machine")
