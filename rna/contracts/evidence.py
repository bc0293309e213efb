"""What tools bring back."""

from __future__ import annotations

from datetime import datetime

from pydantic import Field

from rna.contracts.base import Frozen, Json


class Passage(Frozen):
    """A piece of a document. ``source`` is the document's id; a higher score is better."""

    source: str
    text: str
    score: float | None = None
    title: str | None = None
    section: str | None = None
    """Where to look in the document: its headings, page, sheet or rows."""
    timestamp: datetime | None = None
    metadata: dict[str, Json] = Field(default_factory=dict)


class Retrieval(Frozen):
    """Passages, together with what could not be read on the way to them."""

    passages: tuple[Passage, ...] = ()
    problems: tuple[str, ...] = ()


class Evidence(Passage):
    """A passage or a tool's result, under the id that claims cite: ``e1``, ``e2``, …

    Ids follow position in the plan. A tool's plain result has the tool's name as its source.
    """

    id: str
    step: str = ""
    tool: str = ""
    written: bool = False
    """True for the result of a write."""

    @property
    def position(self) -> int:
        return int(self.id[1:])


class Memory(Frozen):
    """How much of a conversation an episode is told, and for how long it is kept in mind."""

    tokens: int = Field(default=1000, ge=0)
    days: float = Field(default=30, gt=0, le=36_500)
    chat_tokens: int = Field(default=32_000, ge=0)
    """How much of its thread a turn of ``chat`` recalls. ``tokens`` is the same for ``run``."""


class Recollection(Frozen):
    """Something remembered from a conversation. It is context, and never a source."""

    id: str
    role: str
    """``user``: the user's words. ``claim``: verified or approved. ``action``: a write made.

    From ``chat`` there are also ``reply``, ``calls``, ``result`` and ``confirmation``.
    """
    text: str
    episode_id: str
