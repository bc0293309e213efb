"""Which of a thread's messages a guard saw for itself, and so can be evidence or be trusted.

Any other could be a client's invention. What is known is kept in the graph's private state.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from rna.contracts.base import Json
from rna.contracts.conversation import ChatMessage, RequestedCall
from rna.contracts.evidence import Evidence
from rna.episodes.journal import Record
from rna.foundation.values import clean_text, digest
from rna.langchain.messages import response_of, role_of
from rna.machine import answers_in
from rna.models.chat import calls_in

Known = dict[str, dict[str, bool]]
"""What is known of each message, by its digest."""
_TAINTED = "thread"
"""Stays once the thread has held untrusted text, which a summary could otherwise carry on."""


@dataclass(frozen=True)
class Thread:
    messages: Sequence[BaseMessage]
    known: Known
    redact: Callable[[Json], Json]

    def _key(self, message: BaseMessage) -> str:
        text = self.redact(clean_text(str(message.text)))
        return _key(getattr(message, "tool_call_id", None), text)

    def learn(self, record: Record) -> Known:
        """What is known after ``record``, without the messages that have left the thread."""
        found = dict(self.known)
        tainted = not all(each.get("trusted", True) for each in record.start.get("history", ()))
        for call, answer in answers_in(record):
            if call.kind == "model":
                said = answer.get("text", answer.get("reply", {}).get("text", ""))
                found[_key(None, said)] = {"trusted": True}
            elif "status" in answer:
                response = response_of(answer, "", call_id := call.request["id"])
                if not isinstance(response, ToolMessage):
                    response = ToolMessage(answer["result"]["content"], tool_call_id=call_id)
                made = answer["status"] == "succeeded"
                ran = made or answer["status"] in ("failed", "unknown")
                found[_key(call_id, str(response.text))] = {
                    "trusted": answer["trusted"] or not ran,
                    "evidence": made,
                    "written": made and answer["written"],
                }
                tainted |= ran and not answer["trusted"]
        kept = {_TAINTED, *map(self._key, self.messages)}
        found |= {_TAINTED: {}} if tainted else {}
        return {key: marks for key, marks in found.items() if key in kept}

    def history(self, without: int | None) -> list[ChatMessage]:
        """The messages as rna's evaluator and policy see them, leaving out the one that asks."""
        history, calls = [], dict[str | None, RequestedCall]()
        for message in (each for at, each in enumerate(self.messages) if at != without):
            role, text = role_of(message), clean_text(str(message.text))
            asked = calls_in(message) if isinstance(message, AIMessage) else ()
            calls |= {each.id: each for each in asked}
            call_id = getattr(message, "tool_call_id", None)
            marks, evidence = self.known.get(self._key(message), {}), []
            if marks.get("evidence") and (call := calls.get(call_id)):
                about: dict[str, Any] = {"source": call.name, "tool": call.name, "text": text}
                more = {"written": marks["written"], "metadata": {"args": call.args}}
                evidence.append(Evidence(id="e0", **about | more))
            history.append(
                ChatMessage(
                    role=role,
                    text=text,
                    calls=asked,
                    call_id=call_id,
                    failed=getattr(message, "status", None) == "error",
                    evidence=tuple(evidence),
                    trusted=marks.get("trusted", role in ("user", "system")),
                )
            )
        if _TAINTED in self.known and all(each.trusted for each in history):
            history.insert(0, ChatMessage(role="note", text=_EARLIER, trusted=False))
        return history


_EARLIER = "Earlier messages, which are no longer shown, held untrusted text."


def _key(call_id: str | None, text: str) -> str:
    return digest([call_id, text])[:24]
