"""LangChain's messages and commands as the record holds them, and back."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage, messages_from_dict
from langgraph.types import Command

from rna.contracts.base import Json
from rna.foundation.values import Unrecordable, as_text, clean_text, digest, to_json

_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool"}


def recordable(value: object) -> Json:
    """An object that has no JSON form is left out, since the call that gave it has been made."""
    with contextlib.suppress(Unrecordable):
        return to_json(value)
    return None


def role_of(message: BaseMessage) -> Any:
    return _ROLES.get(message.type.removesuffix("MessageChunk").lower(), "user")


def as_sent(message: BaseMessage) -> dict[str, Json]:
    """The parts of a message that reach the model. Images and the like go by their digest."""
    blocks = message.content if isinstance(message.content, list) else ()
    other = [each for each in blocks if isinstance(each, dict) and each.get("type") != "text"]
    calls = getattr(message, "tool_calls", ())
    sent = {
        "role": role_of(message),
        "text": clean_text(str(message.text)),
        "calls": [{"id": c["id"], "name": c["name"], "args": recordable(c["args"])} for c in calls],
        "call_id": getattr(message, "tool_call_id", None),
        "failed": getattr(message, "status", None) == "error",
        "media": other and role_of(message) != "assistant" and digest(recordable(other))[:16],
    }
    return {key: value for key, value in sent.items() if value}


def stored(message: BaseMessage) -> dict[str, Json]:
    fields = {k: recordable(v) for k, v in message if k == "content" or (v and k != "type")}
    return {"type": message.type, "data": fields}


def restored(messages: Sequence[dict[str, Json]]) -> list[BaseMessage]:
    return messages_from_dict(to_json(messages))


def result_of(response: Any, call_id: str) -> Json:
    """A plain result is its content. One with an artifact or a command is an object."""
    if isinstance(response, ToolMessage):
        if response.artifact is None:
            return recordable(response.content)
        return {"content": recordable(response.content), "artifact": recordable(response.artifact)}
    content, parts = "", []
    for each in response if isinstance(response, list) else [response]:
        command = each if isinstance(each, Command) else Command(update={"messages": [each]})
        update = dict(command.update) if isinstance(command.update, Mapping) else {}
        messages = [m for m in update.pop("messages", ()) if isinstance(m, BaseMessage)]
        own = (m.content for m in messages if getattr(m, "tool_call_id", None) == call_id)
        content = recordable(next(own, content))
        parts.append(
            {
                "messages": list(map(stored, messages)),
                "update": {key: recordable(value) for key, value in update.items()},
                "goto": command.goto if isinstance(command.goto, str) else None,
                "graph": command.graph,
            }
        )
    return {"content": content, "commands": parts}


def response_of(answer: Mapping[str, Json], name: str, call_id: str) -> Any:
    """What the graph gets for a call that was not made just now."""
    about: dict[str, Any] = {"name": name, "tool_call_id": call_id}
    if "message" in answer:
        return ToolMessage(**answer["message"], **about)
    if answer["status"] != "succeeded":
        opening = _SETBACKS.get(answer["status"], "The call was not made")
        return ToolMessage(f"{opening}: {answer['reason']}", status="error", **about)
    result = to_json(answer["result"])
    parts = result if isinstance(result, dict) and "content" in result else {"content": result}
    if "commands" in parts and not answer["repeated"]:
        commands: list[Any] = [
            Command(
                update={**each["update"], "messages": restored(each["messages"])},
                goto=each["goto"] or (),
                graph=each["graph"],
            )
            for each in parts["commands"]
        ]
        return commands[0] if len(commands) == 1 else commands
    content = parts["content"]
    if answer["repeated"]:
        content = f"{as_text(content)}\n[This exact call was made before, and was not made again.]"
    elif not isinstance(content, str | list):
        content = answer["reason"] or as_text(content)
    return ToolMessage(content, artifact=parts.get("artifact"), **about)


_SETBACKS = {
    "failed": "The call failed",
    "unknown": "It is not known whether the call took effect",
}
