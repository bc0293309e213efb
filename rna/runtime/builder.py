"""What an agent was built from, kept so that a fork can build it again with a change."""

from __future__ import annotations

import dataclasses
import functools
import logging
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict

from pydantic import BaseModel

from rna.contracts.base import Json, checked
from rna.contracts.budget import Budget, Limits
from rna.contracts.description import MACHINE_VERSION, Description
from rna.contracts.principal import Principal
from rna.contracts.result import Result
from rna.contracts.tool import ArgumentError, Tool, ToolContext, ToolSpec
from rna.episodes import Store
from rna.episodes.journal import Redact
from rna.errors import InputError
from rna.models.chat import Chat
from rna.planner import FixedPlanner
from rna.runtime.engine import Engine
from rna.runtime.notifications import Notify
from rna.runtime.seams import (
    AgentCode,
    built_in,
    choose_seams,
    component_of,
    require_independence,
    seam_of,
)
from rna.runtime.submission import MAX_QUESTION, require_label
from rna.tools import Policy, register, require_known_tools

log = logging.getLogger("rna")


class Changes(TypedDict, total=False):
    """What a fork does differently.

    Attributes:
        at: A step's id or an address. It is done again, and what ended before it stands.
        question: Another question.
        results: Results to use instead of calling, by step id or address.
        allow_writes: Whether new writes may run.
        principal: Who it runs for. Anyone but the parent's principal gets none of its reads.
        model: Another chat model, which also replaces the agent's own reasoner.
        evaluator: Another evaluator.
        planner: Another planner.
        reasoner: Another reasoner.
        instructions: Replaces the agent's instructions.
        budget: Another budget.
        limits: Other limits.
        deps: Needed to call tools in a fork of an episode that began with its own ``deps=``.
    """

    at: str | None
    question: str | None
    results: Mapping[str, object]
    allow_writes: bool
    principal: Principal | None
    model: Any
    evaluator: Any
    planner: Any
    reasoner: Any
    instructions: str
    budget: Budget
    limits: Limits
    deps: object


@dataclass(frozen=True, eq=False)
class AgentTool(Tool):
    engine: Engine = field(kw_only=True, repr=False)


@dataclass(frozen=True)
class AgentBuilder:
    model: Any
    evaluator: Any
    planner: Any
    reasoner: Any
    tools: tuple[object, ...]
    policy: Policy | None
    output: type[BaseModel] | None
    deps: object
    redact: Redact | None
    settings: Mapping[str, Any]

    def engine(self, store: Store, notify: Notify | None = None) -> Engine:
        require_label("An agent's name", self.settings["name"])
        model = None if self.model is None else Chat.of(self.model)
        seams = choose_seams(model, self.planner, self.reasoner, self.evaluator)
        engine = self._engine(seams, store, notify)
        if self.planner is None and model is not None and model.calls_tools:

            def for_turns() -> Engine:
                planner = built_in("rna.ToolCallingPlanner")(model)
                chosen = choose_seams(model, planner, seams["reasoner"], seams["evaluator"])
                return self._engine(chosen, store, notify)

            engine.for_turns = functools.cache(for_turns)
        return engine

    def _engine(self, seams: Mapping[str, Any], store: Store, notify: Notify | None) -> Engine:
        components = {role: component_of(seam) for role, seam in seams.items()}
        converses = getattr(seams["planner"], "converses", False)
        writer = components["planner" if converses else "reasoner"]
        require_independence(writer, components["evaluator"])
        if hasattr(seams["evaluator"], "admit"):  # a calibration holds for one reasoner only
            seams["evaluator"].admit(components["reasoner"])
        tools = register(self.tools)
        policy = self.policy or Policy()
        if not isinstance(policy, Policy):
            raise InputError('policy= takes a Policy: Policy({"tool_name": rule}).')
        require_known_tools(policy, tools)
        children = {
            name: each.engine for name, each in tools.items() if isinstance(each, AgentTool)
        }
        hooks = [self.redact, *(child.redact for child in children.values())]
        redact = _in_turn(list(filter(None, hooks)))
        described = checked(
            Description,
            **{key: value for key, value in self.settings.items() if value is not None},
            **components,
            machine=MACHINE_VERSION,
            fixed_plan=type(seams["planner"]) is FixedPlanner,
            converses=converses,
            policy=policy.describe(),
            redacts=redact is not None,
            output=self.output and self.output.model_json_schema(),
            tools=[each.spec for each in tools.values()],
            agents={name: child.description for name, child in children.items()},
        )
        code = AgentCode(
            {role: seam_of(seams[role], components[role], described, role) for role in seams},
            tools,
            policy,
            self.deps,
            self.output,
            {name: child.code for name, child in children.items() if child.code is not None},
            described.budget,
        )
        return Engine(store, described, code, redact, notify)

    def warn_of_unused_notifiers(self) -> None:
        for each in self.tools:
            if isinstance(each, AgentTool) and each.engine.notify is not None:
                log.warning(
                    "The notify= of %s is not used while it is a sub-agent. Give %s one too.",
                    *(each.name, self.settings["name"]),
                )

    def as_tool(
        self,
        engine: Engine,
        name: str | None,
        description: str | None,
        scopes: Collection[str],
        grant: Collection[str] | None,
        approval: bool,
    ) -> Tool:
        own = engine.description
        question = {"type": "string", "description": "A question or request that stands alone."}
        spec = checked(
            ToolSpec,
            name=name or re.sub(r"[^\w.\-]", "_", own.name)[:64],
            description=description or f"Hand a request to the {own.name} agent.",
            parameters={
                "type": "object",
                "properties": {"question": question},
                "required": ["question"],
            },
            scopes=scopes,
            approval=approval,
            composite=True,
            hints={"role": "agent"} | ({} if grant is None else {"grant": sorted(grant)}),
        )
        return AgentTool(spec, _only_in_an_episode, _one_question, engine=engine)


def _in_turn(hooks: list[Redact]) -> Redact | None:
    """A sub-agent shares its root's record, so its redaction must hold there too."""
    distinct = list(dict.fromkeys(hooks))
    if not distinct:
        return None
    return lambda text: functools.reduce(lambda so_far, hook: hook(so_far), distinct, text)


def _one_question(args: Mapping[str, Json]) -> dict[str, Json]:
    question = args.get("question")
    problems = dict.fromkeys(
        (name for name in args if name != "question"), "there is no such argument"
    )
    if not (isinstance(question, str) and question.strip() and len(question) <= MAX_QUESTION):
        problems["question"] = f"it must be text of 1 to {MAX_QUESTION:,} characters"
    if problems:
        raise ArgumentError(problems)
    return dict(args)


async def _only_in_an_episode(args: dict[str, Json], context: ToolContext[Any]) -> object:
    raise InputError("A sub-agent runs only as a step of another agent. Call its run() instead.")


async def fork(
    builder: AgentBuilder,
    store: Store,
    episode_id: str,
    changes: Changes,
    *,
    reviewing: bool = False,
    fork_id: str | None = None,
) -> Result:
    given: dict[str, Any] = dict(changes)
    if unknown := sorted(given.keys() - Changes.__annotations__.keys()):
        known = ", ".join(Changes.__annotations__)
        raise InputError(f"A fork cannot change {', '.join(unknown)}. It can change: {known}.")
    seams = {
        key: given[key] for key in ("model", "evaluator", "planner", "reasoner") if key in given
    }
    if "model" in seams:
        seams.setdefault("reasoner", None)  # else the new model would write nothing
    settings: dict[str, Any] = {
        key: given[key] for key in ("instructions", "budget", "limits") if key in given
    }
    changed = dataclasses.replace(builder, **seams, settings={**builder.settings, **settings})
    return await changed.engine(store).fork(
        episode_id,
        at=given.get("at"),
        question=given.get("question"),
        results=given.get("results", {}),
        allow_writes=given.get("allow_writes", False),
        principal=given.get("principal"),
        deps=given.get("deps"),
        reviewing=reviewing,
        fork_id=fork_id,
    )
