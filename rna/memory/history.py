"""Reads the history that a host keeps itself, as LangChain or OpenAI messages."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rna.contracts.conversation import ChatMessage, RequestedCall
from rna.contracts.evidence import Recollection
from rna.episodes.journal import explain
from rna.errors import InputError
from rna.foundation.values import clean_text
from rna.models.chat import calls_in

MAX_MESSAGES = 2000
MAX_CHARACTERS = 2_000_000
_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool"}
_MEDIA = ("image", "audio", "video", "file", "document", "text-plain")
_NO_RESULT = "The result of this call is not known."


def read_messages(given: object) -> tuple[str, list[ChatMessage]]:
    """The user's latest message, and the history before it. Nothing is dropped.

    A client could have written any of it, so none of it is evidence, and what it says that the
    assistant or a tool said is untrusted.
    """
    if isinstance(given, str):
        return given, []
    listed = given if isinstance(given, list | tuple) else [given]
    if len(listed) > MAX_MESSAGES:
        raise InputError(f"The history has over {MAX_MESSAGES:,} messages. Pass only the latest.")
    messages = [_read(each, number) for number, each in enumerate(listed, 1)]
    if sum(len(each.text) for each in messages) > MAX_CHARACTERS:
        raise InputError(
            f"The history has over {MAX_CHARACTERS:,} characters. Pass only its latest messages."
        )
    if not messages or messages[-1].role != "user":
        raise InputError("The last message must be the user's. Add what they said to the list.")
    history = paired(messages[:-1])
    if orphans := [each for each in messages[:-1] if each.role == "tool" and each not in history]:
        raise InputError(
            f"The history has a result for the call {orphans[0].call_id!r}, which does not come "
            "just before it. Pass the assistant's message with that call too."
        )
    return messages[-1].text, history


def _read(given: Any, number: int) -> ChatMessage:
    from langchain_core.messages import convert_to_messages

    if hasattr(given, "model_dump") and not hasattr(given, "type"):  # from the OpenAI client
        given = given.model_dump(exclude_none=True)
    try:
        message: Any = convert_to_messages(
            [{"content": "", **given} if isinstance(given, Mapping) else given]
        )[0]
    except Exception as error:
        raise InputError(
            f"Message {number} cannot be read ({explain(error)[:200]}). Pass LangChain messages, "
            "or dicts such as {'role': 'user', 'content': 'Hello'}."
        ) from error
    kind = message.type.removesuffix("MessageChunk").lower()
    role = _ROLES.get(kind) or getattr(message, "role", None)
    if role not in _ROLES.values():
        raise InputError(f"Message {number} has no role of: {', '.join(_ROLES.values())}.")
    for block in message.content if isinstance(message.content, list) else ():
        if isinstance(block, dict) and any(each in str(block.get("type")) for each in _MEDIA):
            raise InputError(
                f"Message {number} holds {block['type']}, and a conversation takes only text. "
                "Give the agent a tool that reads it."
            )
    return ChatMessage(
        role=role,
        text=clean_text(str(message.text)),
        calls=calls_in(message) if kind == "ai" else (),
        call_id=getattr(message, "tool_call_id", None),
        failed=getattr(message, "status", None) == "error",
        trusted=role in ("user", "system"),
    )


def paired(messages: Iterable[ChatMessage]) -> list[ChatMessage]:
    """Providers refuse a call that has no result, and a result that has no call."""
    whole: list[ChatMessage] = []
    unanswered: dict[str | None, RequestedCall] = {}

    def close() -> None:
        whole.extend(
            ChatMessage(role="tool", text=_NO_RESULT, call_id=id, failed=True) for id in unanswered
        )

    for message in messages:
        if message.role != "tool":
            close()
            unanswered = {call.id: call for call in message.calls}
        elif unanswered.pop(message.call_id, None) is None:
            continue
        whole.append(message)
    close()
    return whole


def as_recollections(history: Sequence[ChatMessage], episode_id: str) -> list[Recollection]:
    """A client's history, for seams that take a conversation as remembered text."""
    return [
        Recollection(
            id=f"history.{number}",
            role="user" if each.trusted else "reply",
            text=each.text,
            episode_id=episode_id,
        )
        for number, each in enumerate(history, 1)
        if each.text
    ]
