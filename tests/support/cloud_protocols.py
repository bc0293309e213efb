"""A model's message, written as Gemini's and Bedrock's APIs write it."""

import json
import struct
from zlib import crc32

from tests.support.protocols import INPUT_TOKENS, OUTPUT_TOKENS, ended, pieces


def gemini_content(says, request):
    def chunk(parts, **more):
        candidate = {"index": 0, "content": {"role": "model", "parts": parts}, **more}
        return {"candidates": [candidate], "modelVersion": request["model"]}

    calls = [
        {"functionCall": {"name": name, "args": json.loads(args)}}
        for _, name, args in says.numbered_calls("call")
    ]
    reason = "SAFETY" if says.declined else "MAX_TOKENS" if says.cut_off else "STOP"
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    usage = {"usageMetadata": usage | {"totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS}}
    if not request["stream"]:
        return chunk([{"text": says.text}] * bool(says.text) + calls, finishReason=reason) | usage
    events = [chunk([{"text": piece}]) for piece in pieces(says.text)]
    error = {"error": {"code": 503, "message": "Overloaded", "status": "UNAVAILABLE"}}
    return ended(says, events, [chunk(calls, finishReason=reason) | usage], error)


def bedrock_converse(says, request):
    calls = list(says.numbered_calls("tooluse"))
    reason = "max_tokens" if says.cut_off else "tool_use" if calls else "end_turn"
    stop = {"stopReason": "content_filtered" if says.declined else reason}
    usage = {"inputTokens": INPUT_TOKENS, "outputTokens": OUTPUT_TOKENS}
    usage = {"usage": usage | {"totalTokens": INPUT_TOKENS + OUTPUT_TOKENS}}
    usage["metrics"] = {"latencyMs": 1}
    if not request["stream"]:
        content = [{"text": says.text}] * bool(says.text) + [
            {"toolUse": {"toolUseId": id, "name": name, "input": json.loads(args)}}
            for id, name, args in calls
        ]
        return {"output": {"message": {"role": "assistant", "content": content}}, **stop, **usage}
    events = [("messageStart", {"role": "assistant"})]
    for piece in pieces(says.text):
        events.append(("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": piece}}))
    for index, (id, name, args) in enumerate(calls, 1):
        at = {"contentBlockIndex": index}
        events += [
            ("contentBlockStart", at | {"start": {"toolUse": {"toolUseId": id, "name": name}}}),
            *(
                ("contentBlockDelta", at | {"delta": {"toolUse": {"input": p}}})
                for p in pieces(args)
            ),
            ("contentBlockStop", at),
        ]
    error = ("modelStreamErrorException", {"message": "Overloaded"})
    events = ended(says, events, [("messageStop", stop), ("metadata", usage)], error)
    return b"".join(_frame(*event) for event in events)


def _frame(name, payload):
    """One message of an AWS event stream."""
    kind = "exception" if name.endswith("Exception") else "event"
    fields = {":message-type": kind, f":{kind}-type": name, ":content-type": "application/json"}
    headers = b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for key, value in fields.items()
    )
    body = json.dumps(payload).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    message = lengths + struct.pack(">I", crc32(lengths)) + headers + body
    return message + struct.pack(">I", crc32(message))
