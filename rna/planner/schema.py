"""The JSON Schema of a plan, which keeps a model to real tools and their real arguments."""

from __future__ import annotations

import contextlib
import json

from rna.contracts.base import Json
from rna.contracts.plan import REF_KEY
from rna.contracts.seams import PlanRequest
from rna.contracts.tool import ToolSpec
from rna.foundation.values import to_json
from rna.models.chat import TEXT, inlined, is_open_ended, listing, record

FROM_STEP = "from_step"
"""Stands for ``$ref`` in what a model writes, since a schema cannot have a field of that name."""

_REFERENCE = record(**{FROM_STEP: TEXT, "path": listing({"anyOf": [TEXT, {"type": "integer"}]})})
_BOOLEAN = {"type": "boolean"}
_AS_TEXT = {**TEXT, "description": "The value of this argument, written as JSON."}


def plan_schema(request: PlanRequest, *, closed: bool = False) -> dict[str, Json]:
    """In a ``closed`` one, an argument that is an open-ended object is written as JSON text."""
    steps = [_step(tool, closed) for tool in request.tools]
    return record(
        steps=listing({"anyOf": steps}) if steps else listing(record()) | {"maxItems": 0},
        final=_BOOLEAN,
        goal={**TEXT, "enum": ["answer", "act"]},
    )


def _step(tool: ToolSpec, closed: bool) -> dict[str, Json]:
    args = inlined(tool.parameters)
    if fields := args.get("properties"):
        fields = fields | dict.fromkeys(_open_arguments(tool) if closed else (), _AS_TEXT)
        args = {"additionalProperties": False, **args, "properties": fields}
        if tool.returns != "passages":  # a search takes words, and never another step's result
            either = {name: {"anyOf": [each, _REFERENCE]} for name, each in fields.items()}
            args["properties"] = either
    named = {**TEXT, "enum": [tool.name]}
    repeat = {"repeat": _BOOLEAN} if tool.effect == "write" else {}
    return record(id=TEXT, tool=named, args=args, after=listing(TEXT), **repeat)


def _open_arguments(tool: ToolSpec) -> list[str]:
    """Those that are open-ended and never text, so that text in their place can only be JSON."""
    fields = inlined(tool.parameters).get("properties", {})
    return [
        name
        for name, field in fields.items()
        if is_open_ended(field)
        and all(
            isinstance(each, dict) and each.get("type") in ("object", "array", "null")
            for each in field.get("anyOf", [field])
        )
    ]


def arguments_of(step: dict[str, Json], request: PlanRequest) -> Json:
    """The arguments that a model wrote to `plan_schema`, in the form that a `Step` takes."""
    args = step.get("args", {})
    tool = next((each for each in request.tools if each.name == step.get("tool")), None)
    for name in _open_arguments(tool) if tool and isinstance(args, dict) else ():
        if isinstance(args.get(name), str):
            # Text that is not JSON stays as it is, and validation tells the model so.
            with contextlib.suppress(ValueError, RecursionError):
                args = args | {name: to_json(json.loads(args[name]))}
    return with_refs(args)


def with_refs(args: Json, top: bool = True) -> Json:
    """``args`` with each reference in the form that a `Step` takes."""
    if isinstance(args, list):
        return [with_refs(item, top=False) for item in args]
    if not isinstance(args, dict):
        return args
    if not top and isinstance(args.get(FROM_STEP), str) and args.keys() <= {FROM_STEP, "path"}:
        return {REF_KEY: args[FROM_STEP], "path": args.get("path") or []}
    return {key: with_refs(item, top=False) for key, item in args.items()}
