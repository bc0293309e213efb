"""Fills a step's references in, and tracks where its arguments came from."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Mapping
from typing import NamedTuple

from rna.contracts.base import Json
from rna.contracts.plan import REF_KEY, Ref, Step, StepOutcome, map_refs
from rna.foundation.values import WRAPPING, Unrecordable, to_json
from rna.tools.execution.approvals import Refused


class Resolved(NamedTuple):
    args: dict[str, Json]
    untrusted: bool
    doubtful: tuple[str, ...]
    """The arguments that the evaluator should check."""


def resolve(step: Step, inputs: Mapping[str, StepOutcome], *, by_model: bool) -> Resolved:
    """``by_model`` says that literal arguments are in doubt too, and not only derived ones."""
    args, doubtful, untrusted = {}, [], False
    for name, value in step.args.items():
        used: list[StepOutcome] = []

        def look_up(ref: Ref, used: list[StepOutcome] = used) -> Json:
            used.append(inputs[ref.step])
            return _part(inputs[ref.step].result, ref)

        args[name] = map_refs(value, look_up)
        untrusted |= not all(each.trusted for each in used)
        if any(each.derived for each in used) or (by_model and _has_literal(value)):
            doubtful.append(name)
    try:
        return Resolved(to_json(args, WRAPPING), untrusted, tuple(doubtful))
    except Unrecordable as error:
        raise Refused("failed", f"its arguments hold {error}") from error


def _has_literal(value: Json) -> bool:
    if isinstance(value, dict) and REF_KEY not in value:
        value = list(value.values())
    if isinstance(value, list):
        return not value or any(map(_has_literal, value))
    return not isinstance(map_refs(value, lambda ref: ref), Ref)


def _part(value: Json, ref: Ref) -> Json:
    for key in ref.path:
        if isinstance(value, str):  # LangChain and MCP tools often give their JSON as text
            with contextlib.suppress(ValueError, RecursionError):
                value = json.loads(value)
        if isinstance(value, dict) and str(key) in value:
            value = value[str(key)]
        elif isinstance(value, list) and isinstance(key, int) and -len(value) <= key < len(value):
            value = value[key]
        else:
            has = f"; it has {', '.join(list(value)[:20])}" if isinstance(value, dict) else ""
            raise Refused("failed", f"the result of {ref.step} has no {key!r}{has}")
    return value
