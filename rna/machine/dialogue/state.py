"""What a turn knows of its conversation, and of the reply that it is giving."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from rna.contracts.base import Json
from rna.contracts.claims import Verdict
from rna.contracts.conversation import ChatMessage, RequestedCall
from rna.contracts.evidence import Evidence
from rna.contracts.plan import StepOutcome
from rna.memory import what_was_cut

if TYPE_CHECKING:
    from rna.machine.dialogue.reply_checker import ReplyChecker


@dataclass
class VerifiedReply:
    """The verified text of a turn. When it is streamed, it has been sent and cannot change."""

    text: str = ""
    verdicts: list[Verdict] = field(default_factory=list)
    """Of the pieces of ``text``."""
    refused: Verdict | None = None
    """Of the piece at which the latest draft was stopped."""
    separator: str = ""
    """What goes between ``text`` and the model's next message."""
    answer: str | None = None
    """With a typed output, the JSON that ``text`` puts into words."""


@dataclass
class Dialogue:
    """All of it is derived from the record, so none of it needs to be saved."""

    messages: list[ChatMessage]
    """The whole conversation as the model sees it, with withheld drafts and the notes on them."""
    transcript: list[ChatMessage]
    """This turn as its thread will hold it."""
    streams: bool = False
    resumed_in: int = 0
    """The last round that waited for a person. What was said up to there was sent back then."""
    evidence: list[Evidence] = field(default_factory=list)
    """What the thread's and this turn's tools gave, oldest first."""
    untrusted: bool = False
    """The model has read text that an outsider may have written."""
    reply: VerifiedReply = field(default_factory=VerifiedReply)

    unsettled: list[tuple[str, Json]] = field(default_factory=list)
    """The calls of earlier turns that wait for a person, or whose outcome is unknown."""
    visible: list[str] | None = None
    calls: tuple[RequestedCall, ...] = ()
    """Those of the model's latest message."""
    results: dict[str, ChatMessage] = field(default_factory=dict)
    """The answers to ``calls`` so far, by the call's id."""
    checker: ReplyChecker | None = None
    """Checks the text of the model's latest message."""
    problem: str | None = None
    """What the model was last told, when none of its calls could run."""
    repairs: int = 0
    tool_rounds: int = 0
    wasted_rounds: int = 0
    """The model's latest messages, in a row, that could not be used."""
    unconfirmed: str | None = None
    """The request for confirmation that the user let lapse, or passed over."""
    cut: str | None = None
    """What the model was not shown of the conversation."""
    returned: tuple[StepOutcome, ...] = ()
    """The calls whose results are the reply, because their tools have ``return_direct``."""

    @classmethod
    def begin(
        cls, earlier: Sequence[ChatMessage], recalled: Sequence[ChatMessage], text: str
    ) -> Dialogue:
        """``earlier`` is what the model is shown, and ``recalled`` is what the thread holds."""
        said = ChatMessage(role="user", text=text)
        dialogue = cls([*earlier, said], [said], cut=what_was_cut(earlier))
        dialogue.untrusted = not all(each.trusted for each in earlier if not each.confirmation)
        dialogue.add_evidence(
            item.model_copy(update={"metadata": {**item.metadata, "earlier": True}})
            for message in recalled
            for item in message.evidence
        )
        calls: dict[str, RequestedCall] = {}
        for message in recalled:
            calls |= {call.id: call for call in message.calls}
            for item in message.evidence:
                if item.metadata.get("status") in ("pending", "unknown") and message.failed:
                    asked = calls[message.call_id or ""]
                    dialogue.unsettled += [
                        (asked.name, asked.args),
                        (item.tool, item.metadata["args"]),
                    ]
        return dialogue

    def is_unsettled(self, call: RequestedCall) -> bool:
        """Whether the call would be a second copy of one that may yet take effect."""
        return (call.name, call.args) in self.unsettled

    def add_evidence(self, items: Iterable[Evidence]) -> tuple[Evidence, ...]:
        """Numbers ``items`` after what is already held, and returns them with their ids."""
        first = len(self.evidence)
        for item in items:
            self.evidence.append(item.model_copy(update={"id": f"e{len(self.evidence) + 1}"}))
        return tuple(self.evidence[first:])

    def close_calls(self) -> None:
        """Adds the result of each call, in the order of the calls, to both conversations."""
        results = [self.results[call.id] for call in self.calls]
        self.messages += results
        # Text that came with the calls was not delivered, or else it is part of the reply.
        asked = ChatMessage(role="assistant", calls=self.calls, trusted=not self.untrusted)
        self.transcript += [asked, *results]
        self.untrusted |= not all(each.trusted for each in results)
        self.calls, self.results = (), {}
