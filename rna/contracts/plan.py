"""A plan: a directed acyclic graph of tool calls."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal

from pydantic import Field, field_validator

from rna.contracts.base import Frozen, Json
from rna.contracts.conversation import ChatMessage

REF_KEY = "$ref"


class Ref(Frozen):
    """An earlier step's result, or a part of it, as an argument: ``Ref("order", "total")``.

    In JSON it is ``{"$ref": "order", "path": ["total"]}``.
    """

    step: str
    path: tuple[str | int, ...] = ()

    def __init__(self, step: str, *keys: str | int, **fields: Any) -> None:
        super().__init__(**{"step": step, "path": keys, **fields})


def map_refs(value: Json, replace: Callable[[Ref], Json]) -> Json:
    """A copy of ``value`` with every reference in it, at any depth, replaced."""
    if isinstance(value, Ref):
        return replace(value)
    if isinstance(value, Mapping):
        if isinstance(value.get(REF_KEY), str) and value.keys() <= {REF_KEY, "path"}:
            return replace(Ref(value[REF_KEY], path=value.get("path", ())))
        return {key: map_refs(item, replace) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_refs(item, replace) for item in value]
    return value


def _as_json(ref: Ref) -> Json:
    return {REF_KEY: ref.step, "path": list(ref.path)} if ref.path else {REF_KEY: ref.step}


class Step(Frozen):
    """One tool call. It waits for the steps in ``after`` and for those that it refers to.

    ``repeat`` asks for a write that already ran to run again, which a person must approve.
    """

    id: str = Field(pattern=r"^[\w.\-]{1,64}$")
    tool: str
    args: dict[str, Json] = Field(default_factory=dict)
    after: tuple[str, ...] = ()
    repeat: bool = False

    @field_validator("args")
    @classmethod
    def _one_form_of_reference(cls, args: dict[str, Json]) -> dict[str, Json]:
        return {name: map_refs(value, _as_json) for name, value in args.items()}

    def refs(self) -> Iterator[Ref]:
        found: list[Ref] = []
        for value in self.args.values():
            map_refs(value, found.append)
        return iter(found)

    def needs(self) -> tuple[str, ...]:
        """The ids of the steps that must succeed first."""
        return tuple(dict.fromkeys((*self.after, *(ref.step for ref in self.refs()))))


class Plan(Frozen):
    """What to run next. No steps means that the planner has nothing to add.

    With ``final=False`` the planner sees the results and plans again before any reasoning.
    ``goal="act"`` says that the request asks only for an action, so no answer is written.
    """

    steps: tuple[Step, ...] = ()
    final: bool = True
    goal: Literal["answer", "act"] = "answer"
    messages: tuple[ChatMessage, ...] = ()
    """In a conversation: the model's message, and what the planner itself says in return.

    The steps are, in order, those of the model's calls that the planner has not answered.
    """
    reply: str | None = None
    """In a conversation: the model's closing text, which nobody has checked yet."""
    model: str | None = None
    """The model that wrote ``reply``."""


StepStatus = Literal["succeeded", "failed", "denied", "rejected", "skipped", "pending", "unknown"]


class StepOutcome(Frozen):
    """How a step ended. ``args`` are the final ones, where it got as far as having any."""

    step: str
    round: int
    tool: str
    args: dict[str, Json] = Field(default_factory=dict)
    status: StepStatus
    result: Json = None
    reason: str | None = None
    trusted: bool = True
    """False when the result is, or came from, text that someone outside the team may write."""
    derived: bool = False
    """True when a model wrote the result."""
    from_untrusted: bool = False
    """True when the step was planned from, or given, untrusted text."""
    same_as: str | None = None
    """The address of the identical write whose outcome this is. Nothing ran a second time."""
