"""Asks a provider to constrain a reply to a JSON Schema, where the provider can."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from rna.contracts.base import Json
from rna.models.chat.providers import classified, package_of

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

_REFUSALS = (400, 404, 422, 501)
_ABOUT_THE_SCHEMA = re.compile("schema|grammar|format", re.IGNORECASE)
OWN_FORMAT = ("response_format", "format", "response_schema", "response_json_schema")
"""Options by which the application may have chosen a format itself."""

COMBINERS = ("anyOf", "oneOf", "allOf")
_TYPED_BY = ("type", "enum", "const", *COMBINERS)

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
    if package == "langchain_anthropic" and is_open_ended(schema):
        return {}  # its client would close the open objects, and so leave them empty
    if package in ("langchain_openai", "langchain_anthropic") or (
        able and package in ("langchain_groq", "langchain_mistralai", "langchain_openrouter")
    ):
        named = {"name": "reply", "schema": schema, "strict": _is_strict(schema)}
        return {"response_format": {"type": "json_schema", "json_schema": named}}
    return {}


def is_refusal(error: Exception) -> bool:
    """Whether a request that had a schema may have failed because of it."""
    status = getattr(error, "status_code", None)
    if status is None:  # the client itself could not express the schema
        plain = type(error) in (TypeError, ValueError, AssertionError, NotImplementedError)
        return plain and classified(error).code != "transient"
    return status in _REFUSALS or (status == 500 and bool(_ABOUT_THE_SCHEMA.search(str(error))))


def is_open_ended(schema: Json) -> bool:
    """Whether a part of ``schema`` takes any value, or an object whose fields are not listed."""
    return any(
        part.keys().isdisjoint(_TYPED_BY)
        or (_is_object(part) and part.get("additionalProperties", "properties" not in part))
        for part in _parts(schema)
    )


def _is_strict(schema: Json) -> bool:
    """Whether OpenAI can enforce it: all is typed, and every object has exactly its fields."""
    return not is_open_ended(schema) and all(
        part.keys().isdisjoint(("oneOf", "allOf", "prefixItems"))
        and (
            not _is_object(part)
            or (
                part.get("additionalProperties") is False
                and set(part.get("required", ())) == set(part.get("properties", ()))
            )
        )
        for part in _parts(schema)
    )


def _is_object(schema: dict[str, Json]) -> bool:
    kinds = schema.get("type", ())
    return kinds == "object" or (isinstance(kinds, list) and "object" in kinds)


def _parts(schema: Json) -> Iterator[dict[str, Json]]:
    if isinstance(schema, dict):
        yield schema
        inner = [*schema.get("properties", {}).values(), schema.get("items")]
        for part in (*inner, *(each for key in COMBINERS for each in schema.get(key, ()))):
            yield from _parts(part)
