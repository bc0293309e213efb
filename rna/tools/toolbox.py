"""An episode's tools: the terms that it recorded at its start, and today's code and policy."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from rna.contracts.base import Json
from rna.contracts.plan import Step, StepOutcome, map_refs
from rna.contracts.principal import Principal
from rna.contracts.result import Result
from rna.contracts.tool import ArgumentError, Tool, ToolSpec
from rna.episodes.journal import Cursor, explain, same
from rna.foundation.schemas import misplaced_booleans
from rna.foundation.values import to_json
from rna.tools.execution.write_identity import identity
from rna.tools.policy import Policy, ToolCall
from rna.tools.registry import settled, validated

ABSENT = object()
"""Stands for the ``deps=`` of one call, in a process that was not given them."""


@dataclass(frozen=True)
class Delegated:
    """What a sub-agent did, its own sub-agents included."""

    result: Result
    steps: tuple[StepOutcome, ...] = ()
    writes: tuple[StepOutcome, ...] = ()


Delegate = Callable[[str, Cursor, bool], Awaitable[Delegated]]
"""Runs a sub-agent on a question, which may be untrusted."""


@dataclass(frozen=True)
class Toolbox:
    """``tools`` and ``policy`` are None where the application's code is absent."""

    specs: Mapping[str, ToolSpec]
    tools: Mapping[str, Tool] | None = None
    policy: Policy | None = None
    deps: Any = None
    sub_agents: Mapping[str, Delegate] = field(default_factory=dict)

    homes: Mapping[object, str] = field(default_factory=dict)
    """Where each tool's code first stands in the tree of agents, which tells namesakes apart."""
    outdated: frozenset[str] = frozenset()
    """In a replay, the built-in tools that are served from the record instead of being run."""
    lenient: bool = True
    """Whether arguments are also read in the other forms that models send. See `validated`."""
    strict_booleans: bool = True
    """Whether true and false are refused for a number. Pydantic would make them 1 and 0."""

    def code(self, name: str) -> Tool | None:
        return None if self.tools is None else self.tools.get(name)

    def visible(self, principal: Principal) -> list[str]:
        """The tools that the planner may be shown."""
        assert self.policy is not None
        return [
            name
            for name in self.specs
            if (tool := self.code(name))
            and self.policy.grant(tool.spec, principal).effect != "deny"
        ]

    def argument_problem(self, step: Step) -> str | None:
        """What is wrong with the arguments that are known before anything has run."""
        if (tool := self.code(step.tool)) is None:
            return None
        later = set()
        for name, value in step.args.items():
            map_refs(value, lambda _, name=name: later.add(name))  # type: ignore[misc]
        try:
            self.validate(tool, to_json(step.args))
        except ArgumentError as error:
            known = tool.spec.parameters.get("properties", {})
            certain = {k: v for k, v in error.problems.items() if k not in later or k not in known}
            return str(ArgumentError(certain)) or None
        except Exception as error:
            return None if later else explain(error)
        return None

    def validate(self, tool: Tool, args: dict[str, Json]) -> None:
        """Raises `ArgumentError`, or whatever the tool's own validators raise."""
        self._refuse_booleans(tool, args)
        validated(tool, args, lenient=self.lenient)

    def _refuse_booleans(self, tool: Tool, args: dict[str, Json]) -> None:
        if self.strict_booleans and (problems := misplaced_booleans(args, tool.spec.parameters)):
            raise ArgumentError(problems)

    def permit(
        self, name: str, args: dict[str, Json], principal: Principal, untrusted: bool
    ) -> dict[str, Json]:
        """Today's ruling on a call, as it is recorded. ``write`` identifies a write."""
        assert self.policy is not None
        if (tool := self.code(name)) is None:
            return {"effect": "deny", "rule": "registry", "reason": f"{name} is no longer a tool"}
        ruling = self.policy.grant(tool.spec, principal)
        final = args
        if ruling.effect != "deny":
            try:
                self._refuse_booleans(tool, args)
                typed, final, meant, unstated = settled(tool, args, lenient=self.lenient)
                if self.specs[name].effect == "write":
                    write = identity(self.homes.get(tool.invoke, "") + name, meant)
            except Exception as error:
                what = str(error) if isinstance(error, ArgumentError) else explain(error)
                return {
                    "effect": "invalid",
                    "rule": "arguments",
                    "reason": f"bad arguments: {what}",
                }
            ruling = self.policy.decide(ToolCall(tool.spec, typed, principal, untrusted))
        permit: dict[str, Json] = {"effect": ruling.effect, "rule": ruling.rule}
        if ruling.reason:
            permit["reason"] = ruling.reason
        if ruling.confirm:
            permit["confirm"] = ruling.confirm
        if final is not args and not same(final, args):
            permit["args"] = final
        if ruling.effect != "deny" and self.specs[name].effect == "write":
            permit["write"] = write
        if ruling.effect != "deny" and unstated:
            permit["defaults"] = dict(unstated)
        return permit

    def changed(self, name: str) -> str | None:
        """Why a call cannot be made on the terms that the episode began with."""
        tool, then = self.code(name), self.specs[name]
        guarded = ("effect", "idempotent", "version") if then.effect == "write" else ("effect",)
        for term in guarded:
            if tool and getattr(tool.spec, term) != getattr(then, term):
                return f"{name} has another {term}= than when the episode began"
        return None
