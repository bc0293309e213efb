"""What the machine works with: an agent's seams and tools, and a place in the record."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from rna.contracts.description import Description
from rna.contracts.updates import Update
from rna.episodes.journal import Cursor
from rna.machine.versions import patched
from rna.tools import Toolbox

Listener = Callable[[Update], None]


@dataclass(frozen=True)
class Seam:
    """A planner, reasoner or evaluator. ``code`` is None when only its record is at hand."""

    name: str
    code: Any = None
    by: str | None = None
    """A digest of its version and settings."""
    upgraded: bool = False
    """rna has changed it since the episode began."""


@dataclass(frozen=True)
class Environment:
    """None of this changes while an episode runs."""

    description: Description
    seams: Mapping[str, Seam]
    toolbox: Toolbox
    cursor: Cursor
    output_problem: Callable[[str], str | None] | None = None
    """Says why an answer is not of the agent's output type."""
    listener: Listener | None = None

    @property
    def is_turn(self) -> bool:
        """Whether this is a turn of ``chat``, whose result has a reply. A sub-agent's is not."""
        return not self.cursor.address and "chat" in self.cursor.journal.record.start

    @property
    def in_thread(self) -> bool:
        return "thread" in self.cursor.journal.record.start

    def patched(self, marker: str) -> bool:
        return patched(self.cursor.journal.record, marker)

    def tell(self, update: Callable[[], Update]) -> None:
        """Builds the update only if somebody is listening."""
        if self.listener is not None:
            self.listener(update())
