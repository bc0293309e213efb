"""What each provider's API refuses. A rule that is broken raises `Refused`."""

import json
import re

from tests.support.protocols import SIGNATURE

_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


class Refused(Exception):
    """The request would get a 400."""


def _require(condition, message):
    if not condition:
        raise Refused(message)


def _tool(name, schema):
    _require(_NAME.fullmatch(name), f"bad tool name {name!r}")
    _require(schema.get("type") == "object", f"the schema of {name} is not an object's")


def _answered(steps):
    """``steps`` are ("call", id), ("result", id) and ("other", None), in the prompt's order."""
    waiting = set()
    for kind, id in (*steps, ("other", None)):
        if kind == "call":
            waiting.add(id)
        elif kind == "result":
            _require(id in waiting, f"the result {id} answers no call")
            waiting.remove(id)
        else:
            _require(not waiting, f"the calls {waiting} have no result")


def _parts(schema):
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    for part in inner + [schema[key] for key in ("items",) if key in schema]:
        yield from _parts(part)


def _format(schema, *, closed, all_required):
    _require(schema.get("type") == "object", "the format is not an object's schema")
    for part in _parts(schema) if closed else ():
        _require(part.keys() & {"type", "anyOf", "enum", "const"}, f"{part} has no type")
        if part.get("type") == "object":
            _require(part.get("additionalProperties") is False, f"{part} is open")
            optional = set(part.get("properties", ())) - set(part.get("required", ()))
            _require(not (all_required and optional), f"{optional} must be required")


def chat_completions(request):
    for each in request.get("tools", ()):
        _tool(each["function"]["name"], each["function"]["parameters"])
    steps = []
    for message in request["messages"]:
        is_result = message["role"] == "tool"
        steps.append(("result", message["tool_call_id"]) if is_result else ("other", None))
        _require(message.get("content") or message.get("tool_calls"), "a message is empty")
        for block in message["content"] if isinstance(message.get("content"), list) else ():
            _require(block["type"] in ("text", "image_url", "file"), f"bad block {block['type']}")
        for call in message.get("tool_calls", ()):
            _require(_NAME.fullmatch(call["function"]["name"]), "bad name in a call")
            _require(len(call["id"]) <= 40, "a call's id is too long")
            steps.append(("call", call["id"]))
    _answered(steps)
    if named := request.get("response_format", {}).get("json_schema"):
        _format(named["schema"], closed=named["strict"], all_required=True)


def responses(request):
    for each in request.get("tools", ()):
        _tool(each["name"], each["parameters"])
    steps = []
    for item, following in zip(request["input"], [*request["input"][1:], {}], strict=True):
        kind = item.get("type", "message")
        if kind == "function_call":
            _require(_NAME.fullmatch(item["name"]), "bad name in a call")
            steps.append(("call", item["call_id"]))
        elif kind == "function_call_output":
            steps.append(("result", item["call_id"]))
        elif kind == "reasoning":
            _require(item.get("encrypted_content") == SIGNATURE, "the reasoning was changed")
            spoken = following.get("role") == "assistant" or following.get("name")
            _require(spoken, "reasoning came without the item that followed it")
        else:
            _require(kind == "message", f"bad item {kind}")
            steps.append(("other", None))
    _answered(steps)
    if named := request.get("text", {}).get("format"):
        _format(named["schema"], closed=named["strict"], all_required=True)


_BLOCK_FIELDS = {
    "text": {"text", "citations"},
    "thinking": {"thinking", "signature"},
    "tool_use": {"id", "name", "input", "caller"},
    "tool_result": {"tool_use_id", "content", "is_error"},
}


def anthropic_messages(request):
    for each in request.get("tools", ()):
        _tool(each["name"], each["input_schema"])
        combined = each["input_schema"].keys() & {"anyOf", "oneOf", "allOf"}
        _require(not combined, f"an input_schema has {combined} at the top level")
    steps, ids = [], []
    for message in request["messages"]:
        blocks = message["content"]
        _require(blocks, "a message is empty")
        steps += [("other", None)] * (message["role"] == "assistant")
        for block in [{"type": "text", "text": blocks}] if isinstance(blocks, str) else blocks:
            _anthropic_block(block)
            if block["type"] == "tool_use":
                steps.append(("call", block["id"]))
                ids.append(block["id"])
            elif block["type"] == "tool_result":
                steps.append(("result", block["tool_use_id"]))
            elif message["role"] == "user":
                steps.append(("other", None))
    _answered(steps)
    _require(len(ids) == len(set(ids)), "tool_use ids must be unique")
    _require(json.dumps(request).count('"cache_control"') <= 4, "too many cache marks")
    budget = request.get("thinking", {}).get("budget_tokens", 0)
    _require(request["max_tokens"] > budget, "max_tokens must be greater than budget_tokens")
    if chosen := request.get("output_config", {}).get("format"):
        _format(chosen["schema"], closed=True, all_required=False)


def _anthropic_block(block):
    kind = block["type"]
    _require(kind in _BLOCK_FIELDS, f"bad block {kind}")
    extra = block.keys() - _BLOCK_FIELDS[kind] - {"type", "cache_control"}
    _require(not extra, f"a {kind} block has the extra fields {extra}")
    if kind == "text":
        _require(block["text"].strip(), "a text block is empty")
    elif kind == "thinking":
        _require(block.get("signature") == SIGNATURE, "bad signature in a thinking block")
    elif kind == "tool_use":
        _require(_NAME.fullmatch(block["id"]), "bad id in a call")
        _require(isinstance(block["input"], dict), "a call's input is not an object")
    else:
        _require(block["content"] or not block.get("is_error"), "an error has no content")


def ollama_chat(request):
    for message in request["messages"]:
        _require(isinstance(message.get("content", ""), str), "content is not text")
        for call in message.get("tool_calls", ()):
            _require(isinstance(call["function"]["arguments"], dict), "arguments are no object")
