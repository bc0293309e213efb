"""Uses a tool's JSON Schema to find the defaults, amounts and objects among its arguments."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

from rna.contracts.base import Json
from rna.foundation.values import WRAPPING, to_json

_NUMERAL = re.compile(r"[-+]?[0-9]{1,100}(?:\.[0-9]{0,100})?(?:[eE][-+]?[0-9]{1,3})?")
_DEEPEST = 8


def with_amounts(args: Json, schema: Json) -> Any:
    """Return ``args`` with a `Decimal` for each numeric string where the schema allows a number."""

    def read(value: Json, kinds: list[dict[str, Json]]) -> object:
        if isinstance(value, dict):
            return {
                key: read(item, within(_field(kind, key) for kind in kinds))
                for key, item in value.items()
            }
        if isinstance(value, list):
            inner = within(kind.get("items") for kind in kinds)
            return [read(item, inner) for item in value]
        amount = isinstance(value, str) and _NUMERAL.fullmatch(value)
        numeric = any(kind.get("type") == "number" for kind in kinds)
        return Decimal(value) if amount and numeric else value

    def within(parts: Iterable[Json]) -> list[dict[str, Json]]:
        return [kind for part in parts for kind in _alternatives(part, schema)]

    return read(args, within([schema]))


def with_objects(args: Json, schema: Json) -> Json:
    """Return ``args`` with JSON text decoded where the schema takes a container and no text."""

    def read(value: Json, parts: Iterable[Json]) -> Json:
        kinds = [kind for part in parts for kind in _alternatives(part, schema)]
        if isinstance(value, str):
            value = _decoded(value, {name for kind in kinds for name in _types(kind)})
        if isinstance(value, dict) and kinds:
            return {key: read(item, (_field(k, key) for k in kinds)) for key, item in value.items()}
        if isinstance(value, list) and kinds:
            return [read(item, (kind.get("items") for kind in kinds)) for item in value]
        return value

    return read(args, [schema])


def misplaced_booleans(args: Json, schema: Json) -> dict[str, str]:
    """A problem for each argument that holds true or false where the schema wants a number."""

    def holds_one(value: Json, parts: Iterable[Json]) -> bool:
        kinds = [kind for part in parts for kind in _alternatives(part, schema)]
        if isinstance(value, dict) and kinds:
            return any(holds_one(v, [_field(kind, k) for kind in kinds]) for k, v in value.items())
        if isinstance(value, list) and kinds:
            return any(
                holds_one(v, [_item(kind, n) for kind in kinds]) for n, v in enumerate(value)
            )
        if not isinstance(value, bool):
            return False
        plain = [kind for kind in kinds if not kind.keys() & {"$ref", "anyOf", "oneOf", "allOf"}]
        types = {name for kind in plain for name in _types(kind) or ["boolean"]}
        return "boolean" not in types and not types.isdisjoint(("number", "integer"))

    problem = "it must be a number, and not true or false"
    suspects = (name for name, value in args.items() if isinstance(value, bool | dict | list))
    return {name: problem for name in suspects if holds_one({name: args[name]}, [schema])}


def _item(kind: dict[str, Json], position: int) -> Json:
    leading = kind.get("prefixItems", ())
    return leading[position] if position < len(leading) else kind.get("items")


def _types(kind: dict[str, Json]) -> list[str]:
    named = kind.get("type", ["object"] if "properties" in kind else [])
    return [named] if isinstance(named, str) else list(named)


def _decoded(text: str, types: set[str]) -> Json:
    wanted = {"{": "object", "[": "array"}.get(text.lstrip()[:1])
    if wanted in types and "string" not in types:
        with contextlib.suppress(ValueError, RecursionError):
            return to_json(json.loads(text, strict=False), 2 * WRAPPING)
    return text


def defaults_of(schema: Json) -> dict[str, Json]:
    fields = schema.get("properties", {})
    return {
        name: field["default"]
        for name, field in fields.items()
        if isinstance(field, dict) and "default" in field
    }


def _field(kind: dict[str, Json], key: str) -> Json:
    return kind.get("properties", {}).get(key, kind.get("additionalProperties"))


def _alternatives(part: Json, root: Json, depth: int = 0) -> Iterator[dict[str, Json]]:
    if isinstance(part, dict) and depth < _DEEPEST:
        yield part
        named = root.get("$defs", {}).get(str(part.get("$ref")).removeprefix("#/$defs/"))
        for each in (named, *part.get("anyOf", ()), *part.get("oneOf", ()), *part.get("allOf", ())):
            yield from _alternatives(each, root, depth + 1)
