"""A tool: something that an agent may call, and the terms on which it may."""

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
    """Everything about a tool but its code. An episode records these."""

    name: str = Field(pattern=r"^[\w.\-]{1,64}$")
    description: str = ""
    parameters: dict[str, Json] = Field(default_factory=lambda: {"type": "object"})
    """The JSON Schema of its arguments."""
    effect: Literal["read", "write"] = "read"
    scopes: Scopes = frozenset()
    cost: Money = Decimal(0)
    approval: bool = False
    confirm: bool = False
    """Whoever made the request must confirm the exact arguments before each call."""
    idempotent: bool = False
    timeout: float | None = Field(default=None, gt=0)
    retries: int = Field(default=0, ge=0, le=10)
    concurrency: int | None = Field(default=None, ge=1)
    rate: float | None = Field(default=None, gt=0)
    """Calls a second, per process."""
    owner: str | None = None
    version: str = "1"
    revision: int = 1
    """Set by rna on its own tools. It rises when a release changes how one is described or which
    calls it makes, and such a tool still accepts the arguments that it did before."""
    trusted: bool = False
    """Its results are the team's own data, so a write may be built on them unasked."""
    returns: Literal["value", "passages"] = "value"
    """``passages``: a list of `Passage` or a `Retrieval`, each passage its own evidence."""
    derived: bool = False
    """A model writes its result, so it is checked before a later step builds on it."""
    composite: bool = False
    """It makes its own recorded calls through `ToolContext.record`, and no others."""
    hints: dict[str, Json] = Field(default_factory=dict)
    """Fixed facts for planners, such as ``{"role": "search"}``."""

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
    """What a tool gets by annotating a parameter with this type. No model sees or sets it."""

    principal: Principal
    episode_id: str
    idempotency_key: str
    """The same for every attempt at the same call. Pass it on to the service that you call."""
    deps: Deps
    record: Context
    writes: bool = False


class ArgumentError(ValueError):
    """What is wrong with a tool's arguments, by argument."""

    def __init__(self, problems: Mapping[str, str]) -> None:
        super().__init__("; ".join(f"{name}: {text}" for name, text in problems.items()))
        self.problems = dict(problems)


@dataclass(frozen=True, eq=False)
class Tool:
    """A spec and its code. Make one with ``@tool``.

    ``validate`` turns proposed arguments into the final ones or raises `ValueError`.
    Without it, arguments are checked against ``spec.parameters``.
    """

    spec: ToolSpec
    invoke: Callable[[dict[str, Json], ToolContext[Any]], Awaitable[object]] = field(repr=False)
    validate: Callable[[Mapping[str, Json]], dict[str, Json]] | None = field(
        default=None, repr=False
    )

    @property
    def name(self) -> str:
        return self.spec.name
