"""Checks arguments against a JSON Schema, whose patterns are written for JavaScript."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Mapping
from typing import Any

from rna.contracts.base import Json

_PATTERN_SECONDS = 1
_CODE_POINT = re.compile(r"\\u\{([0-9a-fA-F]{1,6})\}")
_BACK_REFERENCE = re.compile(r"\\k<(\w{1,100})>")


def problems_with(args: Mapping[str, Json], schema: Json, *, lenient: bool) -> dict[str, str]:
    """What is wrong, by argument. Unless ``lenient``, patterns are read as Python's own."""
    import jsonschema
    import referencing

    kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    if lenient:
        # A reference to a root that names its dialect would bring back the plain validator.
        kind, schema = _extended(kind), {k: v for k, v in schema.items() if k != "$schema"}
    missing = [name for name in schema.get("required", ()) if name not in args]
    problems = dict.fromkeys(missing, "Field required")
    # With an empty registry, a schema from a server cannot make rna fetch an address.
    for error in kind(schema, registry=referencing.Registry()).iter_errors(dict(args)):
        if error.path or error.validator != "required":
            problems.setdefault(
                str(error.path[0]) if error.path else "arguments", error.message[:300]
            )
    return problems


def _matches(pattern: str, text: str) -> bool:
    """A pattern that cannot be read here is left for the tool itself to enforce."""
    import regex

    source = _CODE_POINT.sub(lambda found: f"\\U{found[1]:0>8}", pattern)
    source = _BACK_REFERENCE.sub(r"(?P=\1)", source).replace("[^]", r"[\s\S]")
    try:
        return regex.search(source, text, timeout=_PATTERN_SECONDS) is not None
    except regex.error:
        return True
    except TimeoutError:
        raise ValueError(
            f"the pattern {pattern[:100]!r} took more than {_PATTERN_SECONDS} s on this text"
        ) from None


@functools.cache
def _extended(kind: Any) -> Any:
    import jsonschema

    def pattern(_: Any, source: str, value: Json, schema: Json) -> Iterator[Exception]:
        if isinstance(value, str) and not _matches(source, value):
            yield jsonschema.ValidationError(f"{value!r} does not match {source!r}")

    def by_pattern(validator: Any, parts: Json, value: Json, schema: Json) -> Iterator[Exception]:
        for source, part in parts.items() if isinstance(value, dict) else ():
            for key in filter(functools.partial(_matches, source), value):
                yield from validator.descend(value[key], part, path=key, schema_path=source)

    def others(validator: Any, part: Json, value: Json, schema: Json) -> Iterator[Exception]:
        if isinstance(value, dict) and (sources := schema.get("patternProperties")):
            value = {k: v for k, v in value.items() if not any(_matches(s, k) for s in sources)}
            schema = {"properties": schema.get("properties", {})}
        yield from kind.VALIDATORS["additionalProperties"](validator, part, value, schema)

    keywords = {"pattern": pattern, "patternProperties": by_pattern, "additionalProperties": others}
    return jsonschema.validators.extend(kind, keywords)  # type: ignore[no-untyped-call]
