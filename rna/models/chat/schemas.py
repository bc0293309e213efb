"""Asks a provider to constrain a reply to a JSON Schema, where the provider can."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from rna.contracts.base import Json
from rna.models.chat.providers import package_of

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

_REFUSALS = (400, 404, 422, 501)
_ABOUT_THE_SCHEMA = re.compile("schema|grammar|format", re.IGNORECASE)
OWN_FORMAT = ("response_format", "format", "response_schema", "response_json_schema")
"""Options by which the application may have chosen a format itself."""

TEXT: Json = {"type": "string"}


def record(**fields: Json) -> dict[str, Json]:
    """The schema of an object with exactly these fields, which every provider can enforce."""
    return {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }


def listing(item: Json) -> dict[str, Json]:
    return {"type": "array", "items": item}


def nullable(schema: Json) -> dict[str, Json]:
    return {"anyOf": [schema, {"type": "null"}]}


def inlined(schema: dict[str, Json]) -> dict[str, Json]:
    """``schema`` with its definitions written out in place, so that it can stand inside another."""
    from langchain_core.utils.json_schema import dereference_refs

    if "$defs" not in schema and "definitions" not in schema:
        return schema
    try:
        whole = dereference_refs(schema)
    except (KeyError, ValueError, AttributeError):  # it points outside itself
        return schema
    return {key: value for key, value in whole.items() if key not in ("$defs", "definitions")}


def options_for(model: BaseChatModel, schema: dict[str, Json]) -> dict[str, Any]:
    """The request options that constrain ``model``'s reply. Empty where that cannot be done."""
    package, able = package_of(model), (model.profile or {}).get("structured_output")
    if able is False or any(getattr(model, name, None) for name in OWN_FORMAT):
        return {}
    if package == "langchain_ollama":
        return {"format": schema}
    if package in ("langchain_google_genai", "langchain_google_vertexai"):
        return {"response_mime_type": "application/json", "response_json_schema": schema}
    objects = list(_objects(schema))
    closed = all(each.get("additionalProperties") is False for each in objects)
    if package == "langchain_anthropic" and not closed:
        return {}  # its client would close the open objects, and so leave them empty
    if package in ("langchain_openai", "langchain_anthropic") or (
        able and package in ("langchain_groq", "langchain_mistralai", "langchain_openrouter")
    ):
        strict = closed and all(
            set(each.get("required", ())) == set(each.get("properties", ())) for each in objects
        )
        named = {"name": "reply", "schema": schema, "strict": strict}
        return {"response_format": {"type": "json_schema", "json_schema": named}}
    return {}


def is_refusal(error: Exception) -> bool:
    """Whether a request that had a schema may have failed because of it."""
    status = getattr(error, "status_code", None)
    if status is None:  # the client itself could not express the schema
        return type(error) in (TypeError, ValueError, AssertionError, NotImplementedError)
    return status in _REFUSALS or (status == 500 and bool(_ABOUT_THE_SCHEMA.search(str(error))))


def _objects(schema: Json) -> Iterator[dict[str, Json]]:
    if isinstance(schema, dict):
        if schema.get("type") == "object" or not schema:
            yield schema
        inner = [*schema.get("properties", {}).values(), schema.get("items")]
        for part in (*inner, *schema.get("anyOf", ()), *schema.get("oneOf", ())):
            yield from _objects(part)
