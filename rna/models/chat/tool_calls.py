"""Converts a conversation, with its tool calls, to and from LangChain's messages."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from rna.contracts.base import Json
from rna.contracts.conversation import ChatMessage, RequestedCall
from rna.foundation.memo import once_per_object
from rna.foundation.values import Unrecordable, digest, to_json

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage, BaseMessage

# These repeat the calls or the text, which rna sends in LangChain's own form.
_REPEATED = ("tool_calls", "function_call", "parsed", "refusal")
_PLAIN_BLOCKS = ("text", "tool_use", "tool_call")
_CALL_BLOCKS = ("tool_use", "tool_call", "function_call")
_LONGEST_ID = 40  # at OpenAI
_NO_OUTPUT = "(no output)"
_NO_REPLY = "(no reply)"


def to_langchain(messages: Sequence[ChatMessage], model: str) -> Iterator[BaseMessage]:
    """``model`` gets back its own thinking blocks, and never those of another model."""
    sent_as: dict[str | None, str] = {}
    uses: dict[str, int] = {}
    for message in messages:
        own = message.native and _own_form(message, model)
        changed = message.call_id in sent_as
        for call in message.calls:
            used = uses.get(call.id, 0)
            uses[call.id] = used + 1
            # Some servers number their calls afresh in each reply, and others refuse that.
            if (used or len(call.id) > _LONGEST_ID) and not _call_blocks(own):
                sent_as[call.id], changed = f"call_{digest([call.id, used])[:20]}", True
            elif sent_as:
                sent_as.pop(call.id, None)
        # A system message is built afresh, because it gets a cache mark.
        if own or changed or message.role == "system":
            yield _converted(message, own, sent_as)
        else:
            yield _unchanged(message)


@once_per_object
def _unchanged(message: ChatMessage) -> BaseMessage:
    return _converted(message, None, {})


def _converted(
    message: ChatMessage, own: dict[str, Any] | None, sent_as: dict[str | None, str]
) -> BaseMessage:
    """``sent_as`` holds the ids of calls that are sent under another id."""
    from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

    if message.role == "tool":
        return ToolMessage(
            message.text if message.text.strip() else _NO_OUTPUT,
            tool_call_id=sent_as.get(message.call_id, message.call_id),
            status="error" if message.failed else "success",
        )
    if message.role != "assistant":
        return (SystemMessage if message.role == "system" else HumanMessage)(message.text)
    text = message.text if message.calls or message.text.strip() else _NO_REPLY
    calls = [{"id": sent_as.get(c.id, c.id), "name": c.name, "args": c.args} for c in message.calls]
    return AIMessage(**own or {"content": text}, tool_calls=calls)


def _own_form(message: ChatMessage, model: str) -> dict[str, Any] | None:
    """The message as ``model`` wrote it, with each call under the name that it is now shown."""
    if message.native is None or message.native["model"] != model:
        return None
    fields: dict[str, Any] = to_json(message.native["message"])  # a copy, which a client may change
    names = {call.id: call.name for call in message.calls}
    for block in _call_blocks(fields):
        block["name"] = names.get(block.get("call_id") or block.get("id", ""), block.get("name"))
    return fields


def _call_blocks(fields: dict[str, Any] | None) -> list[dict[str, Any]]:
    blocks = fields["content"] if fields else ()
    return [each for each in blocks if isinstance(each, dict) and each.get("type") in _CALL_BLOCKS]


def calls_in(message: AIMessage) -> tuple[RequestedCall, ...]:
    """Arguments are never repaired: a cut-off amount would otherwise pass for a whole one."""
    # For a streamed message LangChain closes unfinished JSON, so the raw pieces are read instead.
    given = getattr(message, "tool_call_chunks", None) or [
        *message.tool_calls,
        *message.invalid_tool_calls,
    ]
    calls: dict[str, RequestedCall] = {}
    for number, each in enumerate(given):
        name, id = each.get("name") or "unnamed", each.get("id")
        if not id or id in calls:
            id = f"call_{digest([message.id, name, number])[:20]}"
        calls[id] = read_call(id, name, each.get("args"))
    return tuple(calls.values())


def read_call(id: str, name: str, args: object) -> RequestedCall:
    """``args`` is an object, or JSON text that holds one."""
    try:
        found = to_json(json.loads(args or "{}", strict=False) if isinstance(args, str) else args)
    except (ValueError, RecursionError) as error:
        return RequestedCall(id=id, name=name, problem=f"its arguments are not valid JSON: {error}")
    if not isinstance(found, dict | None):
        return RequestedCall(id=id, name=name, problem="its arguments are not a JSON object")
    return RequestedCall(id=id, name=name, args=found or {})


def native_form(message: AIMessage, model: str) -> dict[str, Json] | None:
    """The message as its provider needs it back, if it holds more than text and calls."""
    extra = {k: v for k, v in message.additional_kwargs.items() if v and k not in _REPEATED}
    blocks = message.content if isinstance(message.content, list) else ()
    if not extra and all(
        isinstance(block, str) or (block.get("type") in _PLAIN_BLOCKS and "extras" not in block)
        for block in blocks
    ):
        return None
    about = message.response_metadata
    fields = {
        "content": message.content,
        "additional_kwargs": extra,
        "response_metadata": {
            key: about[key] for key in ("model_provider", "output_version") if key in about
        },
    }
    with contextlib.suppress(Unrecordable):
        return {"model": model, "message": to_json(fields)}
    return None
