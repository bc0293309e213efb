"""What an episode knows as it moves through the machine, grouped by the node that may change it.

All of it is derived from the record, so none of it needs to be saved. The routes only read it.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from rna.contracts.claims import Draft, Finding, Verdict
from rna.contracts.description import Description
from rna.contracts.escalation import Decision, Escalation
from rna.contracts.evidence import Evidence, Recollection
from rna.contracts.plan import Plan, StepOutcome
from rna.machine.environment import Environment

if TYPE_CHECKING:
    from rna.machine.dialogue.state import Dialogue


class Route(NamedTuple):
    """The next node or an ending, and what the route hands on to it. ``why`` is recorded."""

    to: str
    why: str | None = None
    doubt: str | None = None
    """Why there is no answer yet."""
    feedback: tuple[str, ...] = ()
    """For the planner: why it is asked again."""
    findings: tuple[Finding, ...] = ()
    """For the reasoner: what to repair."""
    only_acted: bool = False
    """The request was for an action, so the writes' results are the answer."""


@dataclass
class Inquiry:
    """What was asked. It is settled before the first plan."""

    question: str
    original: str | None = None
    """The user's own words, when ``question`` is the planner's restatement of them."""
    untrusted: bool = False
    """A parent agent wrote the question after reading untrusted text."""
    memory: tuple[Recollection, ...] = ()


@dataclass
class Planning:
    """Changed by the plan node."""

    round: int = 0
    plan: Plan = field(default_factory=Plan)
    only_act: bool = False
    """The planner said that the request asks for an action, and for no answer."""
    may_write: bool = False
    """The planner was shown a write that this caller may use."""
    stopped: str | None = None
    """Why the planner, which had asked to go on, could not."""
    failure: str | None = None
    """Why a round first ended with no valid plan."""


@dataclass
class Acting:
    """Changed by the act node."""

    outcomes: list[StepOutcome] = field(default_factory=list)
    by_step: dict[str, StepOutcome] = field(default_factory=dict)
    nested: list[StepOutcome] = field(default_factory=list)
    """The steps of sub-agents."""
    writes: list[StepOutcome] = field(default_factory=list)
    evidence: tuple[Evidence, ...] = ()
    setbacks: tuple[str, ...] = ()
    """What went wrong in the latest plan."""
    waiting: tuple[Escalation, ...] | None = None


@dataclass
class Drafting:
    """Changed by the reason node."""

    count: int = 0
    repairs: int = 0
    draft: Draft | None = None
    evidence_seen: int = 0
    """How much evidence there was at the latest draft."""
    unchanged: bool = False
    """A repair gave the same draft again."""
    revision: int = 0
    """The number of the draft that first had the present text."""


@dataclass
class Judging:
    """Changed by the evaluate node."""

    verdicts: dict[int, Verdict] = field(default_factory=dict)
    """By the number of the draft."""


@dataclass
class Reviewing:
    """Changed by the escalate node."""

    decisions: dict[int, Decision] = field(default_factory=dict)
    """By the number of the draft."""
    marked_wrong: list[Draft] = field(default_factory=list)
    waiting: tuple[Escalation, ...] | None = None


@dataclass
class Routing:
    """Changed by the graph, as it follows each route."""

    count: int = 0
    last: Route = field(default_factory=lambda: Route("plan"))
    doubt: str | None = None

    def follow(self, route: Route) -> None:
        self.count, self.last, self.doubt = self.count + 1, route, route.doubt or self.doubt


@dataclass
class State:
    """One agent's progress through one episode."""

    env: Environment
    inquiry: Inquiry
    dialogue: Dialogue | None = None
    """Set when the planner holds the conversation itself. The nodes of that path change it."""
    planning: Planning = field(default_factory=Planning)
    acting: Acting = field(default_factory=Acting)
    drafting: Drafting = field(default_factory=Drafting)
    judging: Judging = field(default_factory=Judging)
    reviewing: Reviewing = field(default_factory=Reviewing)
    routing: Routing = field(default_factory=Routing)

    @property
    def description(self) -> Description:
        return self.env.description

    @property
    def verdict(self) -> Verdict | None:
        """The evaluator's verdict on the present draft, if it has given one."""
        return self.judging.verdicts.get(self.drafting.revision)

    @property
    def decision(self) -> Decision | None:
        """A reviewer's decision on the latest draft, if there is one."""
        return self.reviewing.decisions.get(self.drafting.count)

    @property
    def waiting(self) -> tuple[Escalation, ...] | None:
        """The escalations that the episode waits on. None when it does not wait."""
        return self.reviewing.waiting if self.acting.waiting is None else self.acting.waiting

    def request_fields(self, evidence: tuple[Evidence, ...]) -> dict[str, Any]:
        """The fields that every seam's request has."""
        return {
            "question": self.inquiry.question,
            "instructions": self.description.instructions,
            "evidence": evidence,
            "memory": self.inquiry.memory,
            "conversation": tuple(self.dialogue.messages) if self.dialogue else (),
        }
