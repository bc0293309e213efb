"""The requests that planners, reasoners and evaluators receive."""

from __future__ import annotations

from rna.contracts.base import Component, Frozen, Json
from rna.contracts.budget import Budget
from rna.contracts.claims import Draft, Finding
from rna.contracts.conversation import ChatMessage
from rna.contracts.evidence import Evidence, Recollection
from rna.contracts.plan import StepOutcome
from rna.contracts.tool import ToolSpec


class Request(Frozen):
    """The fields that every request to a planner, reasoner or evaluator has.

    Attributes:
        question: What the user asked.
        instructions: The application's instructions.
        evidence: What has been gathered so far, best first.
        memory: What is recalled from earlier in the thread.
        conversation: In a turn of `Agent.chat`, every message so far, oldest first, including the
            user's latest. It is context: a fact may rest only on ``evidence``, ``instructions`` and
            the user's words.
    """

    question: str
    instructions: str = ""
    evidence: tuple[Evidence, ...] = ()
    memory: tuple[Recollection, ...] = ()
    conversation: tuple[ChatMessage, ...] = ()


class PlanRequest(Request):
    """What a planner is given. `Request` describes the inherited fields.

    Attributes:
        tools: The tools that the principal may use.
        round: The round of planning, counting from 1.
        rounds_left: How many more plans may run after this one. None for an episode of release 0.1.
        output: In a conversation, the JSON Schema that a final answer must follow.
        max_steps: The most steps that the plan may have.
        budget: The episode's spending limits.
        done: The steps of earlier rounds. A new step may refer to one that succeeded.
        feedback: Why there is another round: failed steps, or what the evidence lacks.
        problems: What was wrong with the plan that was just proposed.
    """

    tools: tuple[ToolSpec, ...] = ()
    round: int = 1
    rounds_left: int | None = None
    output: dict[str, Json] | None = None
    max_steps: int = 25
    budget: Budget = Budget()
    done: tuple[StepOutcome, ...] = ()
    feedback: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()


class ReasonRequest(Request):
    """What a reasoner is given. `Request` describes the inherited fields.

    Attributes:
        output: If given, the answer must be JSON text that follows this JSON Schema.
        previous: On a repair, the draft to correct.
        findings: On a repair, the faults in that draft.
    """

    output: dict[str, Json] | None = None
    previous: Draft | None = None
    findings: tuple[Finding, ...] = ()


class EvaluationRequest(Request):
    """What an evaluator is given to check a draft. `Request` describes the inherited fields.

    Here ``evidence`` is all of the evidence, including what the reasoner was not shown.

    Attributes:
        draft: The answer and the claims to check.
        delivered: When a reply is streamed, the part that was already sent. The draft continues it.
    """

    draft: Draft
    delivered: str = ""


class StepRequest(Request):
    """What an evaluator is given to check a step. `Request` describes the inherited fields.

    The step is a write that is about to run, or one that builds on a value that a model wrote.

    Attributes:
        tool: The tool that is about to be called.
        args: Its arguments.
        check: The names of the arguments that a model chose or wrote.
    """

    tool: ToolSpec
    args: dict[str, Json]
    check: tuple[str, ...]


def describe(seam: object) -> Component:
    """A seam's own description, or one made from its class and any ``version`` attribute."""
    own = getattr(seam, "describe", None)
    if own is not None:
        return Component.model_validate(own())
    kind = type(seam)
    return Component(
        name=f"{kind.__module__}.{kind.__qualname__}", version=str(getattr(seam, "version", "1"))
    )
