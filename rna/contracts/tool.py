"""A tool: something that an agent may call, and the options that govern its calls."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Generic, Literal, Self, TypeVar

from pydantic import Field, model_validator

from rna.contracts.base import Frozen, Json, Money, Scopes
from rna.contracts.context import Context
from rna.contracts.principal import Principal

Deps = TypeVar("Deps")


class ToolSpec(Frozen):
    """Everything about a tool except its code. Each episode records the specs of its tools.

    Attributes:
        name: What plans call it: up to 64 letters, digits, underscores, dots or hyphens.
        description: What the planner is told about it.
        parameters: The JSON Schema of its arguments.
        effect: Whether it only reads, or changes something. A write must name a scope.
        scopes: The scopes that a caller needs, all of them.
        cost: Dollars for each attempt, whether or not it succeeds.
        approval: Whether a reviewer must approve every call.
        confirm: Whether the requester must confirm the exact arguments of every call.
        idempotent: Whether the write is safe to repeat under the same idempotency key.
        timeout: Seconds for each attempt.
        retries: How many more attempts a failed call gets. A write that is not idempotent is
            retried only after a transient `CallFailed`.
        concurrency: The most calls at once, per process.
        rate: The most calls a second, per process.
        owner: Whom its escalations are routed to.
        version: Part of each recorded request. A write that waited is denied if this has changed.
        revision: Set by rna on its own tools. It rises when a release changes how one is described
            or which calls it makes. Such a tool still accepts its earlier arguments.
        trusted: Whether its results are your own data, so that a write built on them needs no
            approval.
        returns: With ``"passages"``, the result is a list of `Passage` or a `Retrieval`, and each
            passage becomes its own piece of evidence.
        derived: Whether a model writes its result, which is then checked before a step builds on
            it.
        composite: Whether it makes its own recorded calls through `ToolContext.record`, and no
            others. Such a tool must be a free read.
        hints: Fixed facts for planners, such as ``{"role": "search"}``.
        return_direct: Whether, in `Agent.chat`, its result ends the turn and is the reply.
    """

    name: str = Field(pattern=r"^[\w.\-]{1,64}$")
    description: str = ""
    parameters: dict[str, Json] = Field(default_factory=lambda: {"type": "object"})
    effect: Literal["read", "write"] = "read"
    scopes: Scopes = frozenset()
    cost: Money = Decimal(0)
    approval: bool = False
    confirm: bool = False
    idempotent: bool = False
    timeout: float | None = Field(default=None, gt=0)
    retries: int = Field(default=0, ge=0, le=10)
    concurrency: int | None = Field(default=None, ge=1)
    rate: float | None = Field(default=None, gt=0)
    owner: str | None = None
    version: str = "1"
    revision: int = 1
    trusted: bool = False
    returns: Literal["value", "passages"] = "value"
    derived: bool = False
    composite: bool = False
    hints: dict[str, Json] = Field(default_factory=dict)
    return_direct: bool = False

    @model_validator(mode="after")
    def _a_write_is_guarded(self) -> Self:
        if self.effect == "write" and not self.scopes:
            raise ValueError(
                f"the write tool {self.name!r} names no scope; "
                f"add one, such as scopes={{'{self.name}:run'}}"
            )
        if self.composite and (self.effect == "write" or self.cost):
            raise ValueError("a composite tool is a free read; its own calls carry the cost")
        return self


@dataclass(frozen=True)
class ToolContext(Generic[Deps]):
    """Facts about the current call, which a tool gets by annotating a parameter with this type.

    No model sees or sets that parameter. The type parameter is the type of ``deps``.

    Attributes:
        principal: The caller that the episode runs for.
        episode_id: The id of the running episode.
        idempotency_key: The same for every attempt at the same call. Pass it on to the service that
            you write to.
        deps: The object given as ``deps=`` to the agent or to this run.
        record: The call's position in the record, from which a composite tool makes its own calls.
        writes: Whether the tool is declared as a write.

    Example:
        >>> @tool
        ... def order(order_id: str, context: ToolContext[Shop]) -> dict:
        ...     return context.deps.find_order(order_id, context.principal.id)
    """

    principal: Principal
    episode_id: str
    idempotency_key: str
    deps: Deps
    record: Context
    writes: bool = False


class ArgumentError(ValueError):
    """A tool's arguments are invalid.

    Args:
        problems: What is wrong, by argument name. It is kept as the attribute ``problems``.
    """

    def __init__(self, problems: Mapping[str, str]) -> None:
        super().__init__("; ".join(f"{name}: {text}" for name, text in problems.items()))
        self.problems = dict(problems)


@dataclass(frozen=True, eq=False)
class Tool:
    """Something that an agent can call: a spec and its code. Make one with ``@tool``.

    Attributes:
        spec: Its name, parameters and options.
        invoke: The async function that performs a call, given the arguments and a `ToolContext`.
        validate: Turns proposed arguments into the final ones, or raises `ValueError`. Without it,
            arguments are checked against ``spec.parameters``.
    """

    spec: ToolSpec
    invoke: Callable[[dict[str, Json], ToolContext[Any]], Awaitable[object]] = field(repr=False)
    validate: Callable[[Mapping[str, Json]], dict[str, Json]] | None = field(
        default=None, repr=False
    )

    @property
    def name(self) -> str:
        """The name by which plans call the tool."""
        return self.spec.name
