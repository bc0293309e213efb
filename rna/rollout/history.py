"""Reads the history of a chat from the shapes in which endpoints usually get it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from rna.contracts.conversation import ChatMessage
from rna.errors import InputError
from rna.memory import read_messages

_NAMES = ("history", "chat_history", "messages")
_ROLES = {"human": "user", "ai": "assistant", "bot": "assistant", "model": "assistant"}
_KNOWN = {*_ROLES, "user", "assistant", "system", "developer", "tool"}


def find_history(arguments: Mapping[str, Any]) -> Any:
    """An argument with a usual name, or such a field of an argument. None if there is neither."""
    for holder in (arguments, *arguments.values()):
        fields = holder if isinstance(holder, Mapping) else getattr(holder, "__dict__", {})
        for name in _NAMES:
            if isinstance(fields.get(name), list | tuple):
                return fields[name]
    return None


def read_history(given: Any, question: str | None) -> tuple[str, tuple[ChatMessage, ...]]:
    """The question and what came before it. With no ``question``, it is the last message."""
    if not isinstance(given, list | tuple):
        raise InputError("history= must give a list of messages, or of (user, assistant) pairs.")
    messages = [message for each in given for message in _messages(each)]
    if question is None:
        question, history = read_messages(messages)
        return question, tuple(history)
    history = read_messages([*messages, {"role": "user", "content": question}])[1]
    repeats = history and (history[-1].role, history[-1].text) == ("user", question)
    return question, tuple(history[:-1] if repeats else history)


def _messages(given: Any) -> Iterator[Any]:
    if isinstance(given, list | tuple) and len(given) == 2:
        first, second = given
        if isinstance(first, str) and first in _KNOWN:
            yield {"role": _ROLES.get(first, first), "content": second}
        else:
            pair = (("user", first), ("assistant", second))
            yield from ({"role": role, "content": text} for role, text in pair if text)
        return
    if isinstance(given, str):
        raise InputError("The history does not say who said what. Pass history= to migrate().")
    fields = given if isinstance(given, Mapping) else getattr(given, "__dict__", {})
    if "role" not in fields:
        yield given
        return
    role = str(getattr(fields["role"], "value", fields["role"]))
    kept = {key: fields[key] for key in ("tool_calls", "tool_call_id") if fields.get(key)}
    if "content" not in fields and "text" not in fields and not kept:
        raise InputError("A message of the history has no content. Pass history= to migrate().")
    text = fields.get("content") or fields.get("text") or ""
    yield {"role": _ROLES.get(role, role), "content": text, **kept}
