"""The messages of a conversation, as rna records and remembers them."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from rna.contracts.base import Frozen, Json
from rna.contracts.evidence import Evidence


class RequestedCall(Frozen):
    """A tool call that a model asked for. ``id`` ties it to the message that holds its result."""

    id: str
    name: str
    args: dict[str, Json] = Field(default_factory=dict)
    problem: str | None = None
    """Why the arguments could not be read. Such a call never runs."""


class ChatMessage(Frozen):
    """One message of a conversation.

    A ``"note"`` is something that rna tells the model, such as why a draft was withheld. A
    ``"system"`` message came with a client's history.
    """

    role: Literal["system", "user", "assistant", "tool", "note"]
    text: str = ""
    calls: tuple[RequestedCall, ...] = ()
    """The tools that an assistant's message asks for."""
    call_id: str | None = None
    """The call that a tool's message answers."""
    failed: bool = False
    """True for a tool's message when the call failed or was not made."""
    evidence: tuple[Evidence, ...] = ()
    """What a reply may cite from a tool's message. History from a client has none."""
    trusted: bool = True
    """False when the text is, or was written after reading, something an outsider may control."""
    confirmation: bool = False
    """True for rna's request to confirm a write and for the user's answer. No model sees them."""
    native: dict[str, Json] | None = None
    """The message in its provider's own form, so that thinking blocks can be sent back intact."""
    episode_id: str | None = None
    """The earlier turn that it comes from, when it was recalled from a thread."""
