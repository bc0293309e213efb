"""Uses a tool's JSON Schema to find the defaults and the amounts among its arguments."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

from rna.contracts.base import Json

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
