"""The messages of a conversation, as rna records and remembers them."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from rna.contracts.base import Frozen, Json
from rna.contracts.evidence import Evidence


class RequestedCall(Frozen):
    """A tool call that a model asked for.

    Attributes:
        id: What ties the call to the message that holds its result.
        name: The tool's name.
        args: The arguments that the model gave.
        problem: Why the arguments could not be read. A call with a problem never runs.
    """

    id: str
    name: str
    args: dict[str, Json] = Field(default_factory=dict)
    problem: str | None = None


class ChatMessage(Frozen):
    """One message of a conversation.

    Attributes:
        role: Who it is from. A ``"note"`` is something that rna tells the model, such as why a
            draft was withheld. A ``"system"`` message came with a client's history.
        text: What it says.
        calls: The tool calls that an assistant's message asks for.
        call_id: The id of the call that a tool's message answers.
        failed: True for a tool's message when the call failed or was not made.
        evidence: What a reply may cite from a tool's message. History from a client has none.
        trusted: False when the text is, or was written after reading, something that an outsider
            may control.
        confirmation: True for rna's request to confirm a write, and for the user's answer to it. No
            model sees these messages.
        native: The message in its provider's own form, so that thinking blocks can be sent back
            intact.
        episode_id: The earlier turn that it comes from, when it was recalled from a thread.
        cut: True for a tool's result that was shortened to fit, and for the note that stands for
            messages that were left out.
    """

    role: Literal["system", "user", "assistant", "tool", "note"]
    text: str = ""
    calls: tuple[RequestedCall, ...] = ()
    call_id: str | None = None
    failed: bool = False
    evidence: tuple[Evidence, ...] = ()
    trusted: bool = True
    confirmation: bool = False
    native: dict[str, Json] | None = None
    episode_id: str | None = None
    cut: bool = False
