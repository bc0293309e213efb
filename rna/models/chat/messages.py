"""Prompts as lists of parts, so that the record stores each source's text once."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from typing import Any, Literal

from rna.contracts.base import Frozen
from rna.contracts.evidence import Evidence, Recollection


class Media(Frozen):
    """An image or a PDF, as base64."""

    mime_type: str
    data: str


class Message(Frozen):
    """One message of a prompt for `Chat`, such as ``Message("user", "Hello")``.

    Attributes:
        role: ``"system"``, ``"user"`` or ``"assistant"``.
        parts: Pieces of text, images and PDFs, or a single string. Text parts are joined with
            nothing between them. Make each long text its own part, so that the record stores it
            once.
    """

    role: Literal["system", "user", "assistant"]
    parts: tuple[str | Media, ...]

    def __init__(self, role: str, parts: str | Sequence[str | Media]) -> None:
        listed = [parts] if isinstance(parts, str) else parts
        fields: dict[str, Any] = {"role": role, "parts": listed}
        super().__init__(**fields)

    @property
    def text(self) -> str:
        """The text parts, joined. Images and PDFs are left out."""
        return "".join(part for part in self.parts if isinstance(part, str))


def fenced(kind: str, text: str, **labels: object) -> list[str]:
    """Wrap ``text`` in tags that it cannot close, because their name depends on its hash."""
    tag = f"{kind}-{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:8]}"
    attributes = "".join(
        f" {name}={_attribute(value)}" for name, value in labels.items() if value is not None
    )
    return [f"<{tag}{attributes}>\n", text, f"\n</{tag}>\n"]


def _attribute(value: object) -> str:
    quoted = json.dumps(str(value), ensure_ascii=False)
    return quoted.replace("<", "\\u003c").replace(">", "\\u003e")


def sources(evidence: Sequence[Evidence]) -> list[str]:
    """Each piece of evidence, fenced and labelled with the id that a claim cites."""
    return [
        part
        for item in evidence
        for part in fenced(
            "source",
            item.text,
            id=item.id,
            document=item.source,
            title=item.title,
            section=item.section,
            date=item.timestamp.date() if item.timestamp else None,
        )
    ]


def remembered(memory: Sequence[Recollection]) -> list[str]:
    """The conversation so far, set apart from the sources."""
    if not memory:
        return []
    parts = ["Earlier in this conversation. This is context, and never a source to cite:\n"]
    for item in memory:
        parts += fenced("memory", item.text, role=item.role)
    return parts
