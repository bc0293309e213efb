"""How an episode ended, or where it waits."""

from __future__ import annotations

from enum import StrEnum
from typing import Any, Generic

from pydantic import Field
from typing_extensions import TypeVar

from rna.contracts.base import Frozen, Json
from rna.contracts.budget import Cost
from rna.contracts.claims import Claim, Conflict, Finding
from rna.contracts.escalation import Escalation
from rna.contracts.evidence import Evidence
from rna.contracts.plan import StepStatus
from rna.contracts.trace import Trace

OutputT = TypeVar("OutputT", default=Any)
"""The type of an agent's structured output."""


class Status(StrEnum):
    """How an episode ended, or that it waits. Each member equals its lower-case name.

    Attributes:
        ANSWERED: The request was answered or carried out.
        REPLIED: Only from `Agent.chat`. The reply claims nothing, as with a greeting or a question
            back.
        INCONCLUSIVE: No answer could be supported, or a limit or the budget was reached.
        ESCALATED: The episode waits for a person to decide.
        FAILED: An error stopped the episode.
        CANCELLED: The episode was cancelled.
    """

    ANSWERED = "answered"
    REPLIED = "replied"
    INCONCLUSIVE = "inconclusive"
    ESCALATED = "escalated"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Action(Frozen):
    """A write that a plan asked for, and its outcome.

    Attributes:
        step: The step's id. A sub-agent's step follows the calling step's id, as in ``a/pay``.
        tool: The tool's name.
        args: The arguments of the call.
        status: Whether it succeeded, and if not, in what way.
        result: What the tool returned, as JSON.
        reason: Why it did not succeed, or why it has no result.
    """

    step: str
    tool: str
    args: dict[str, Json] = Field(default_factory=dict)
    status: StepStatus
    result: Json = None
    reason: str | None = None


class Result(Frozen, Generic[OutputT]):
    """How an episode ended, or what it waits for.

    The type parameter is the agent's ``output`` type: ``Result[Hours].output`` is ``Hours | None``.

    Attributes:
        episode_id: The id by which to look up, resume, replay or fork the episode.
        status: How it ended.
        answer: The answer. It is None unless the status is answered.
        confidence: The evaluator's score from 0 to 1, or None if nothing was scored.
        calibrated: Whether ``confidence`` comes from a calibration on labelled data.
        reason: Why the status is what it is.
        claims: The claims behind the answer, with their quotes and scores.
        findings: The faults that the evaluator found.
        conflicts: Disagreements within the evidence.
        evidence: The passages and tool results that were gathered.
        actions: The writes that were asked for, with their outcomes.
        escalations: The questions that still wait for a person's decision.
        cost: What the episode used.
        output: The answer as an instance of the agent's ``output`` type, if it has one.
        reply: From `Agent.chat`, whatever the status: text that is fit to show to the user.

    Example:
        >>> result = agent.run("How long is parental leave?")
        >>> print(result.answer if result.status == "answered" else result.reason)
        >>> print(result.trace)
    """

    episode_id: str
    status: Status
    answer: str | None = None
    confidence: float | None = None
    calibrated: bool = False
    reason: str | None = None
    claims: tuple[Claim, ...] = ()
    findings: tuple[Finding, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    actions: tuple[Action, ...] = ()
    escalations: tuple[Escalation, ...] = ()
    cost: Cost = Cost()
    output: OutputT | None = None
    reply: str | None = None

    @property
    def trace(self) -> Trace:
        """Why the result is what it is, claim by claim."""
        return Trace.of(
            self.claims,
            conclusion=self.answer,
            status=self.status.value,
            confidence=self.confidence,
            calibrated=self.calibrated,
            findings=self.findings,
            conflicts=self.conflicts,
        )
