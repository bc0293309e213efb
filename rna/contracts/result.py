"""How an episode ended, or where it waits."""

from __future__ import annotations

from enum import StrEnum

from pydantic import Field

from rna.contracts.base import Frozen, Json
from rna.contracts.budget import Cost
from rna.contracts.claims import Claim, Conflict, Finding
from rna.contracts.escalation import Escalation
from rna.contracts.evidence import Evidence
from rna.contracts.plan import StepStatus
from rna.contracts.trace import Trace


class Status(StrEnum):
    ANSWERED = "answered"
    REPLIED = "replied"
    """Only from ``chat``: the reply claims nothing, as a greeting or a question back does."""
    INCONCLUSIVE = "inconclusive"
    ESCALATED = "escalated"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Action(Frozen):
    """A write that a plan asked for, and its outcome."""

    step: str
    tool: str
    args: dict[str, Json] = Field(default_factory=dict)
    status: StepStatus
    result: Json = None
    reason: str | None = None


class Result(Frozen):
    """``answer`` is None unless the status is answered; ``reason`` says why the status is so."""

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
    """Those that still wait for a decision."""
    cost: Cost = Cost()
    output: Json = None
    """The answer as an instance of the agent's ``output`` type, if it has one."""
    reply: str | None = None
    """From ``chat``, whatever the status: text that is fit to show to the user."""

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
