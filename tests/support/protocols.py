"""A model's message, written as each provider's API writes it: whole, or as a stream of events."""

import json
from dataclasses import dataclass, field
from uuid import uuid4

INPUT_TOKENS, OUTPUT_TOKENS = 100, 10
SIGNATURE = "c2lnbmVkIHRoaW5raW5n"


@dataclass
class Says:
    """``calls`` are names with arguments. Arguments given as text are sent as they stand."""

    text: str = ""
    calls: list = field(default_factory=list)
    thinking: str | None = None
    cut_off: bool = False
    """The reply reached the output cap."""
    ends_early: bool = False
    """The stream closes before the event that says why the reply ended."""
    error: bool = False
    """The stream ends with the provider's event for an overloaded server."""
    ids: list | None = None

    def numbered_calls(self, prefix):
        for number, (name, args) in enumerate(self.calls):
            id = self.ids[number] if self.ids else f"{prefix}_{uuid4().hex[:20]}"
            yield id, name, args if isinstance(args, str) else json.dumps(args)


def _pieces(text):
    return [text[start : start + 7] for start in range(0, len(text), 7)]


def _ended(says, events, last, error):
    return [*events, error] if says.error else events if says.ends_early else [*events, *last]


def chat_completion(says, request):
    head = {"id": f"chatcmpl-{uuid4().hex}", "created": 1, "model": request["model"]}
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = INPUT_TOKENS + OUTPUT_TOKENS
    reason = "length" if says.cut_off else "tool_calls" if says.calls else "stop"
    calls = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": args}}
        for id, name, args in says.numbered_calls("call")
    ]
    if not request.get("stream"):
        message = {"role": "assistant", "content": says.text or None, "tool_calls": calls or None}
        choice = {"index": 0, "message": message, "finish_reason": reason}
        return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}

    def chunk(delta, reason=None):
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return {**head, "object": "chat.completion.chunk", "choices": [choice]}

    events = [chunk({"role": "assistant"}), *(chunk({"content": p}) for p in _pieces(says.text))]
    for index, call in enumerate(calls):
        opening = {**call, "index": index, "function": {**call["function"], "arguments": ""}}
        parts = _pieces(call["function"]["arguments"])
        deltas = [opening, *({"index": index, "function": {"arguments": p}} for p in parts)]
        events += [chunk({"tool_calls": [delta]}) for delta in deltas]
    last = [chunk({}, reason)]
    if request.get("stream_options", {}).get("include_usage"):
        last.append({**chunk({}), "choices": [], "usage": usage})
    return _ended(says, events, last, {"error": {"type": "server_error", "message": "Overloaded"}})


def response(says, request):
    items = []
    if says.thinking:
        summary = [{"type": "summary_text", "text": says.thinking}]
        thought = {"summary": summary, "encrypted_content": SIGNATURE}
        items.append({"type": "reasoning", "id": f"rs_{uuid4().hex}", **thought})
    if says.text:
        content = [{"type": "output_text", "text": says.text, "annotations": []}]
        said = {"role": "assistant", "status": "completed", "content": content}
        items.append({"type": "message", "id": f"msg_{uuid4().hex}", **said})
    for id, name, args in says.numbered_calls("call"):
        call = {"call_id": id, "name": name, "arguments": args, "status": "completed"}
        items.append({"type": "function_call", "id": f"fc_{uuid4().hex}", **call})
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = INPUT_TOKENS + OUTPUT_TOKENS
    status = "incomplete" if says.cut_off else "completed"
    head = {"id": f"resp_{uuid4().hex}", "object": "response", "model": request["model"]}
    whole = {**head, "created_at": 1, "status": status, "output": items, "usage": usage}
    if not request.get("stream"):
        return whole
    begun = {**whole, "status": "in_progress", "output": [], "usage": None}
    events = [{"type": "response.created", "response": begun}]
    for index, item in enumerate(items):
        at = {"output_index": index, "item_id": item["id"]}
        empty = {
            key: type(item[key])() for key in item.keys() & {"summary", "content", "arguments"}
        }
        events.append({"type": "response.output_item.added", **at, "item": item | empty})
        if item["type"] == "reasoning":
            kind, text, at = "reasoning_summary_text", says.thinking, {**at, "summary_index": 0}
            events.append({"type": "response.reasoning_summary_part.added", **at})
        elif item["type"] == "message":
            kind, text, at = "output_text", says.text, {**at, "content_index": 0}
        else:
            kind, text = "function_call_arguments", item["arguments"]
        events += [{"type": f"response.{kind}.delta", **at, "delta": p} for p in _pieces(text)]
        events.append({"type": f"response.{kind}.done", **at, "text": text, "arguments": text})
        events.append({"type": "response.output_item.done", **at, "item": item})
    error = {"type": "error", "code": "server_error", "message": "Overloaded"}
    return _ended(says, events, [{"type": f"response.{status}", "response": whole}], error)


def anthropic_message(says, request):
    blocks = []
    if says.thinking:
        blocks.append({"type": "thinking", "thinking": says.thinking, "signature": SIGNATURE})
    if says.text:
        blocks.append({"type": "text", "text": says.text})
    for id, name, args in says.numbered_calls("toolu"):
        blocks.append({"type": "tool_use", "id": id, "name": name, "input": args})
    reason = "max_tokens" if says.cut_off else "tool_use" if says.calls else "end_turn"
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    head = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant"}
    head["model"] = request["model"]
    if not request.get("stream"):
        content = [b | {"input": _object(b["input"])} if "input" in b else b for b in blocks]
        return {**head, "content": content, "stop_reason": reason, "usage": usage}
    begun = {**head, "content": [], "usage": usage | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": begun}]
    for index, block in enumerate(blocks):
        if block["type"] == "tool_use":
            empty = {"input": {}}
            deltas = [
                {"type": "input_json_delta", "partial_json": p} for p in _pieces(block["input"])
            ]
        else:
            empty = {key: "" for key in block if key != "type"}
            deltas = [{"type": f"{k}_delta", k: p} for k in empty for p in _pieces(block[k])]
        events += [
            {"type": "content_block_start", "index": index, "content_block": block | empty},
            *({"type": "content_block_delta", "index": index, "delta": each} for each in deltas),
            {"type": "content_block_stop", "index": index},
        ]
    last = [
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"},
    ]
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    return _ended(says, events, last, error)


def _object(arguments):
    """Anthropic's whole replies hold arguments as an object, which is empty if they broke off."""
    try:
        return json.loads(arguments)
    except ValueError:
        return {}


def ollama_chat(says, request):
    def line(**fields):
        message = {"role": "assistant", "content": "", **fields}
        return {"model": request["model"], "message": message, "done": False}

    events = [line(thinking=piece) for piece in _pieces(says.thinking or "")]
    events += [line(content=piece) for piece in _pieces(says.text)]
    for _, name, args in says.numbered_calls("call"):
        try:
            call = {"function": {"name": name, "arguments": json.loads(args)}}
            events.append(line(tool_calls=[call]))
        except ValueError:  # what the server cannot parse as a call, it passes on as text
            events.append(line(content=f'<tool_call>{{"name": "{name}", "arguments": {args}'))
    last = line() | {"done": True, "done_reason": "length" if says.cut_off else "stop"}
    last |= {"prompt_eval_count": INPUT_TOKENS, "eval_count": OUTPUT_TOKENS}
    return _ended(says, events, [last], {"error": "the model runner has unexpectedly stopped"})
