"""Reads an MCP tool's result from the server's own JSON, in which a part may be missing."""

from __future__ import annotations

import json

from rna.contracts.base import Json


def is_final(result: dict[str, Json]) -> bool:
    """False for a request for more input, or for the handle of work that goes on."""
    return result.get("resultType") in (None, "complete") and "task" not in result


def value_of(result: dict[str, Json]) -> Json:
    """The structured content, the text, or both if the text says something else."""
    content = result.get("content") or []
    texts = list(map(_text, content if isinstance(content, list) else [content]))
    structured = result.get("structuredContent")
    if structured is None or (structured == {} and not _repeat(texts, structured)):
        return "\n".join(texts)
    # The protocol once required an object, so servers wrap anything else.
    wrapped = isinstance(structured, dict) and list(structured) == ["result"]
    value = structured["result"] if wrapped else structured
    if _repeat(texts, value) or _repeat(texts, structured):
        return value
    fields = value if isinstance(value, dict) else {"result": value}
    key = "text"
    while key in fields:
        key += "_"
    return {**fields, key: "\n".join(texts)}


def _repeat(texts: list[str], value: Json) -> bool:
    """Whether the texts only spell ``value`` out: whole, or a block for each item of a list."""
    items = value if isinstance(value, list) else [value]
    if len(texts) == len(items) and all(map(_spells, texts, items)):
        return True
    return all(not text.strip() or _spells(text, value) for text in texts)


def _spells(text: str, value: Json) -> bool:
    try:
        return bool(text == str(value) or json.loads(text) == value)
    except (ValueError, RecursionError):
        return False


def _text(block: Json) -> str:
    if not isinstance(block, dict):
        return str(block)
    held = block["resource"] if isinstance(block.get("resource"), dict) else block
    if held.get("text") is not None or block.get("type") == "text":
        return "" if held.get("text") is None else str(held["text"])
    kind, about = block.get("type") or "content", held.get("uri") or held.get("mimeType")
    return f"[{kind}: {about}]" if about else f"[{kind}]"
