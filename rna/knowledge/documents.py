"""A document as the readers give it, and a chunk of one as an index holds it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from rna.contracts.base import Json
from rna.contracts.evidence import Passage
from rna.errors import InputError


class UnreadableError(InputError):
    """A file's content cannot be used. The message is the cause and the next step."""


class UnreachableError(UnreadableError):
    """A file or URL cannot be opened just now, so what an index holds of it is kept."""


@dataclass(frozen=True)
class Block:
    """A paragraph, or with ``row`` a numbered row of a table that names its own columns."""

    text: str
    section: str | None = None
    row: int | None = None


@dataclass(frozen=True)
class Picture:
    """An image file, or a scanned page."""

    data: bytes = field(repr=False)
    media_type: str
    section: str | None = None


@dataclass(frozen=True)
class Document:
    source: str
    blocks: tuple[Block, ...]
    title: str | None = None
    timestamp: datetime | None = None
    metadata: dict[str, Json] = field(default_factory=dict)
    pictures: tuple[Picture, ...] = ()


@dataclass(frozen=True)
class Chunk:
    """An immutable row of an index. ``text`` ends in the space that followed it, if any."""

    document: str
    """A digest of the whole document, so that an edit gives all its chunks new ids."""
    position: int
    origin: str
    """The file or URL that it came from."""
    source: str
    title: str | None
    section: str | None
    text: str
    timestamp: str | None
    metadata: dict[str, Json]

    @property
    def id(self) -> str:
        return f"{self.document}-{self.position}"

    def passage(self) -> Passage:
        return Passage(
            source=self.source,
            text=self.text,
            title=self.title,
            section=self.section,
            timestamp=datetime.fromisoformat(self.timestamp) if self.timestamp else None,
            metadata=self.metadata,
        )


def heading(title: str | None, section: str | None) -> str:
    """Join a title and a section into the heading that models see before the text."""
    if title and section and (section == title or section.startswith(f"{title} > ")):
        return section
    return trail([title, section]) or ""


def headed(title: str | None, section: str | None, text: str) -> str:
    above = heading(title, section)
    return f"{above}: {text.strip()}" if above else text.strip()


def trail(parts: Iterable[str | None]) -> str | None:
    """A section's name from its parts, outermost first."""
    return " > ".join(part for part in parts if part) or None
