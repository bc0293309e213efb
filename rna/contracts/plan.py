"""A plan: a directed acyclic graph of tool calls."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal

from pydantic import Field, field_validator

from rna.contracts.base import Frozen, Json
from rna.contracts.conversation import ChatMessage

REF_KEY = "$ref"


class Ref(Frozen):
    """A reference to an earlier step's result, or a part of it, for use as an argument.

    A step waits for the steps that it refers to. In JSON, a reference is written ``{"$ref":
    "order", "path": ["total"]}``.

    Attributes:
        step: The id of the earlier step.
        path: The keys and list indexes that lead into its result. Pass them after ``step``.

    Example:
        >>> Step(id="pay", tool="refund", args={"amount": Ref("order", "total")})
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
    """One tool call in a plan. It runs as soon as the steps that it needs have succeeded.

    Attributes:
        id: Its name within the plan: up to 64 letters, digits, underscores, dots or hyphens.
        tool: The name of the tool to call.
        args: The arguments, which may hold a `Ref` at any depth.
        after: The ids of steps that must succeed first, besides those that ``args`` refer to.
        repeat: Asks for a write that already ran to run again, which a person must approve.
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
        """Iterate over the references in the arguments, at any depth."""
        found: list[Ref] = []
        for value in self.args.values():
            map_refs(value, found.append)
        return iter(found)

    def needs(self) -> tuple[str, ...]:
        """The ids of the steps that must succeed first."""
        return tuple(dict.fromkeys((*self.after, *(ref.step for ref in self.refs()))))


class Plan(Frozen):
    """The steps that a planner wants to run next.

    Attributes:
        steps: The tool calls. No steps means that the planner has nothing to add.
        final: If False, the planner sees the results and plans again before any answer is written.
        goal: ``"act"`` says that the request asks only for an action, so no answer is written.
        messages: In a conversation, the model's message and the planner's own responses to it.
            ``steps`` are then, in order, the model's calls that the planner has not answered.
        reply: In a conversation, the model's closing text, which has not been checked yet.
        model: The model that wrote ``reply``.
        cut: In a conversation, what the model was not shown of it. The result's ``reason`` says so.

    Example:
        >>> look = Step(id="look", tool="order", args={"order_id": "A-1"})
        >>> pay = Step(id="pay", tool="refund", args={"amount": Ref("look", "total")})
        >>> Plan(steps=[look, pay])
    """

    steps: tuple[Step, ...] = ()
    final: bool = True
    goal: Literal["answer", "act"] = "answer"
    messages: tuple[ChatMessage, ...] = ()
    reply: str | None = None
    model: str | None = None
    cut: str | None = None


StepStatus = Literal["succeeded", "failed", "denied", "rejected", "skipped", "pending", "unknown"]


class StepOutcome(Frozen):
    """How a step ended.

    Attributes:
        step: The step's id.
        round: The round of planning that it belongs to, counting from 1.
        tool: The tool's name.
        args: The final arguments, if the step got as far as having any.
        status: Whether it succeeded, and if not, in what way.
        result: What the tool returned, as JSON.
        reason: Why it did not succeed, or why it has no result.
        trusted: False when the result is, or came from, text that an outsider may have written.
        derived: True when a model wrote the result.
        from_untrusted: True when the step was planned from, or given, untrusted text.
        same_as: The address of an identical write whose outcome this is. The tool did not run a
            second time.
    """

    step: str
    round: int
    tool: str
    args: dict[str, Json] = Field(default_factory=dict)
    status: StepStatus
    result: Json = None
    reason: str | None = None
    trusted: bool = True
    derived: bool = False
    from_untrusted: bool = False
    same_as: str | None = None
