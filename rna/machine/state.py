"""What an episode knows as it moves through the machine."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from rna.contracts.base import Json
from rna.contracts.claims import Draft, Finding, Verdict
from rna.contracts.description import Description
from rna.contracts.escalation import Decision, Escalation
from rna.contracts.evidence import Evidence, Recollection
from rna.contracts.plan import Plan, StepOutcome
from rna.contracts.updates import Update
from rna.episodes.cursor import Cursor
from rna.episodes.values import digest_texts
from rna.machine.versions import BOUNDED_PLANNING, patched
from rna.tools.toolbox import Toolbox

if TYPE_CHECKING:
    from rna.machine.dialogue.speech import Speech
    from rna.machine.dialogue.state import Dialogue


@dataclass(frozen=True)
class Seam:
    """``code`` is None where it is absent. ``by`` identifies its version and settings."""

    name: str
    code: Any = None
    by: str | None = None
    upgraded: bool = False
    """rna has changed it since the episode began."""


@dataclass(frozen=True)
class Parts:
    """An agent, ready to run one episode."""

    description: Description
    seams: Mapping[str, Seam]
    toolbox: Toolbox
    output_problem: Callable[[str], str | None] | None = None
    """Says why an answer is not of the agent's output type."""


@dataclass
class Run:
    """Everything here is derived from the record, so none of it needs to be saved."""

    parts: Parts
    cursor: Cursor
    question: str
    asked: str | None = None
    """The user's own words, when ``question`` is the planner's restatement of them."""
    untrusted: bool = False
    memory: tuple[Recollection, ...] = ()
    listener: Callable[[Update], None] | None = None

    round: int = 0
    plan: Plan = field(default_factory=Plan)
    only_act: bool = False
    may_write: bool = False
    """The planner was shown a write that this caller may use."""
    outcomes: list[StepOutcome] = field(default_factory=list)
    known: dict[str, StepOutcome] = field(default_factory=dict)
    nested: list[StepOutcome] = field(default_factory=list)
    """The steps of sub-agents."""
    writes: list[StepOutcome] = field(default_factory=list)
    evidence: tuple[Evidence, ...] = ()
    feedback: tuple[str, ...] = ()

    drafts: int = 0
    drafted_from: int = 0
    """How much evidence there was at the last draft."""
    repairs: int = 0
    draft: Draft | None = None
    verdict: Verdict | None = None
    to_mend: tuple[Finding, ...] = ()
    unchanged: bool = False
    """A repair gave the same draft again."""
    marked_wrong: list[Draft | None] = field(default_factory=list)

    doubt: str | None = None
    """Why there is no answer yet."""
    unfinished: str | None = None
    """Why the planner, which had asked to go on, could not."""
    waiting: tuple[Escalation, ...] | None = None
    decision: Decision | None = None
    routes: int = 0

    dialogue: Dialogue | None = None
    """Set when the planner holds the conversation itself."""
    speech: Speech | None = None
    is_turn: bool = False
    """The episode is a turn of ``chat``, so its result has a reply."""
    in_thread: bool = False

    @property
    def description(self) -> Description:
        return self.parts.description

    @property
    def bounded(self) -> bool:
        return patched(self.cursor.journal.record, BOUNDED_PLANNING)

    def tell(self, update: Callable[[], Update]) -> None:
        if self.listener is not None:
            self.listener(update())

    def shared(self, evidence: tuple[Evidence, ...]) -> dict[str, Any]:
        """The fields that every seam's request has."""
        return {
            "question": self.question,
            "instructions": self.description.instructions,
            "evidence": evidence,
            "memory": self.memory,
            "conversation": tuple(self.dialogue.messages) if self.dialogue else (),
        }

    async def consult(
        self,
        role: str,
        here: Cursor,
        evidence: tuple[Evidence, ...],
        more: Mapping[str, object],
        ask: Callable[[Any, Cursor], Awaitable[object]],
    ) -> Json:
        """Record a seam around its calls. Evidence is in the record already, so it goes by id."""
        seam = self.parts.seams[role]
        forked = "fork" in here.journal.record.start  # its plan need not be its agent's
        request = {
            "question": self.question,
            "instructions": self.description.instructions,
            "evidence": [item.id for item in evidence],
            "content": evidence
            and digest_texts(t for item in evidence for t in (item.source, item.text)),
            "memory": [item.id for item in self.memory],
            **more,
        }
        # A crash may have left calls of the earlier version here, which today's would not match.
        inside = here.child(f"upgraded.{seam.by}") if seam.upgraded else here
        return await here.journal.enclose(
            here.address,
            {key: value for key, value in request.items() if value},
            None if seam.code is None else lambda: ask(seam.code, inside),
            kind="seam",
            name=seam.name,
            by=seam.by,
            pure=role == "planner" and self.description.fixed_plan and not forked,
        )
