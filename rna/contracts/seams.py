"""What each seam is asked. The protocols that take these are in the seams' own packages."""

from __future__ import annotations

from rna.contracts.base import Component, Frozen, Json
from rna.contracts.budget import Budget
from rna.contracts.claims import Draft, Finding
from rna.contracts.conversation import ChatMessage
from rna.contracts.evidence import Evidence, Recollection
from rna.contracts.plan import StepOutcome
from rna.contracts.tool import ToolSpec


class Request(Frozen):
    """What every seam knows. Evidence comes best first."""

    question: str
    instructions: str = ""
    evidence: tuple[Evidence, ...] = ()
    memory: tuple[Recollection, ...] = ()
    conversation: tuple[ChatMessage, ...] = ()
    """In a turn of a conversation: every message so far, oldest first, the user's latest included.

    It is context. A fact may rest only on ``evidence``, ``instructions`` and the user's words.
    """


class PlanRequest(Request):
    """``tools`` are only those that the principal may use. Rounds count from 1."""

    tools: tuple[ToolSpec, ...] = ()
    round: int = 1
    rounds_left: int | None = None
    """How many more plans may run after this one. None for an episode of release 0.1."""
    output: dict[str, Json] | None = None
    """In a conversation, the JSON Schema that a final answer must follow."""
    max_steps: int = 25
    budget: Budget = Budget()
    done: tuple[StepOutcome, ...] = ()
    """The steps of earlier rounds. A new step may refer to one that succeeded."""
    feedback: tuple[str, ...] = ()
    """Why there is another round: failed steps, or what the evidence lacks."""
    problems: tuple[str, ...] = ()
    """What was wrong with the plan that was just proposed."""


class ReasonRequest(Request):
    """On a repair, ``previous`` is the draft to mend and ``findings`` say where."""

    output: dict[str, Json] | None = None
    """When given, the answer must be JSON text that follows this JSON Schema."""
    previous: Draft | None = None
    findings: tuple[Finding, ...] = ()


class EvaluationRequest(Request):
    """``evidence`` is all of it, including what the reasoner was not shown."""

    draft: Draft
    delivered: str = ""
    """When a reply is streamed, the part that was already sent. The draft continues it."""


class StepRequest(Request):
    """A write that is about to run, or a step that builds on a value that a model wrote."""

    tool: ToolSpec
    args: dict[str, Json]
    check: tuple[str, ...]
    """The names of the arguments that a model chose or wrote."""


def describe(seam: object) -> Component:
    """A seam's own description, or one made from its class and any ``version`` attribute."""
    own = getattr(seam, "describe", None)
    if own is not None:
        return Component.model_validate(own())
    kind = type(seam)
    return Component(
        name=f"{kind.__module__}.{kind.__qualname__}", version=str(getattr(seam, "version", "1"))
    )
