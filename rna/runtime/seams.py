"""An agent's code: put together from what a user gave, or rebuilt from an episode's description."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from importlib import import_module
from typing import Any

from pydantic import BaseModel

from rna.contracts.base import Component
from rna.contracts.budget import Budget
from rna.contracts.description import Description
from rna.contracts.seams import describe
from rna.contracts.tool import Tool
from rna.errors import InputError, MissingExtraError
from rna.foundation.values import digest, to_json
from rna.machine import Seam
from rna.models.chat import Chat, same_model
from rna.tools import Policy

ROLES = {"planner": "plan", "reasoner": "reason", "evaluator": "evaluate"}

# The only code that a record can name. Nothing is imported on its word.
BUILT_IN = {
    "rna.FixedPlanner": "rna.planner",
    "rna.ChatPlanner": "rna.planner",
    "rna.ToolCallingPlanner": "rna.planner",
    "rna.KeylessPlanner": "rna.planner",
    "rna.ChatReasoner": "rna.reasoner",
    "rna.ExtractiveReasoner": "rna.reasoner",
    "rna.PlainReasoner": "rna.reasoner",
    "rna.ClaimEvaluator": "rna.evaluator",
    "rna.ReplyEvaluator": "rna.evaluator",
}


def built_in(name: str) -> Any:
    """Imported on first use, so that an agent with its own seams does not load these."""
    return getattr(import_module(BUILT_IN[name]), name.removeprefix("rna."))


@dataclass(frozen=True)
class AgentCode:
    """``tools`` and ``policy`` are None when it was rebuilt from a record."""

    seams: Mapping[str, Seam]
    tools: Mapping[str, Tool] | None = None
    policy: Policy | None = None
    deps: Any = None
    output: type[BaseModel] | None = None
    agents: Mapping[str, AgentCode] = field(default_factory=dict)
    budget: Budget | None = None
    outdated_tools: frozenset[str] = frozenset()
    """In a replay, the built-in tools that have changed since the record, and are not run."""
    ceiling: Decimal | None = None
    """Dollars that an episode may not pass, whatever its budget. No seam is told of it."""

    @functools.cached_property
    def homes(self) -> dict[object, str]:
        """For each tool's code, the path of the first agent in the tree that has it."""
        found: dict[object, str] = {each.invoke: "" for each in (self.tools or {}).values()}
        for name, child in self.agents.items():
            for code, path in child.homes.items():
                found.setdefault(code, f"{name}/{path}")
        return found


def choose_seams(model: Any, planner: Any, reasoner: Any, evaluator: Any) -> dict[str, Any]:
    """With no model named, the local ones. A chat model plans and reasons."""
    converses = getattr(planner, "converses", False)
    if converses and model is None:
        model = getattr(planner, "chat", None)
    chat = None if model is None else Chat.of(model)
    if evaluator is None or (model is None and reasoner is None):
        require_local_models()

    def default(keyless: str, on_chat: str) -> Any:
        return built_in(keyless)() if chat is None else built_in(on_chat)(chat)

    if not hasattr(evaluator, "evaluate"):
        evaluator = built_in("rna.ClaimEvaluator")(evaluator)
    if converses and type(evaluator) is built_in("rna.ClaimEvaluator"):
        evaluator = evaluator.for_conversation()
    seams = {
        "planner": planner or default("rna.KeylessPlanner", "rna.ChatPlanner"),
        "reasoner": reasoner or default("rna.ExtractiveReasoner", "rna.ChatReasoner"),
        "evaluator": evaluator,
    }
    for role, seam in seams.items():
        _require_seam(role, seam)
    return seams


def _require_seam(role: str, seam: object) -> None:
    method = ROLES[role]
    if isinstance(seam, type):
        raise InputError(f"The {role} is the class {seam.__name__}. Pass {seam.__name__}().")
    if not callable(getattr(seam, method, None)):
        raise InputError(
            f"The {role} is a {type(seam).__name__}, which has no {method}() method. "
            "To name a chat model, use model=."
        )
    for name in (method, "check_step") if role == "evaluator" else (method,):
        given = getattr(seam, name, None)
        if inspect.ismethod(given) and not any(
            map(inspect.iscoroutinefunction, (given, inspect.unwrap(given)))
        ):
            raise InputError(
                f"{type(seam).__name__}.{name}() is not async. Write it as async def, and hand "
                "any blocking work to asyncio.to_thread."
            )


def require_local_models() -> None:
    from rna.models.local import can_convert

    if not can_convert():
        raise MissingExtraError(
            "The local models need the 'local' extra. Install it with: "
            "pip install 'rna-agents[local]', or name both a model and an evaluator."
        )


def component_of(seam: object) -> Component:
    """A subclass of a built-in seam is other code, and must not be replayed as the built-in."""
    component, kind = describe(seam), type(seam)
    if component.name not in BUILT_IN or built_in(component.name) is kind:
        return component
    return component.model_copy(update={"name": f"{kind.__module__}.{kind.__qualname__}"})


def require_independence(reasoner: Component, evaluator: Component) -> None:
    for model in reasoner.models:
        if any(same_model(model, other) for other in evaluator.models):
            raise InputError(
                f"{model} would check its own answers, and a model does not find its own mistakes. "
                "Name another as evaluator=, or leave that out for the local verifier."
            )


def seam_of(code: object, component: Component, described: Description, role: str) -> Seam:
    """The planner's identity includes the tools, which it is shown."""
    tools = described.tools if role == "planner" and not described.fixed_plan else ()
    return Seam(component.name, code, digest(to_json([component, tools]))[:12])
