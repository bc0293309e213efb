"""The JSON Schema of a plan, which keeps a model to real tools and their real arguments."""

from __future__ import annotations

from rna.contracts.base import Json
from rna.contracts.plan import REF_KEY
from rna.contracts.seams import PlanRequest
from rna.contracts.tool import ToolSpec
from rna.models.chat.schemas import TEXT, inlined, listing, record

FROM_STEP = "from_step"
"""Stands for ``$ref`` in what a model writes, since a schema cannot have a field of that name."""

_REFERENCE = record(**{FROM_STEP: TEXT, "path": listing({"anyOf": [TEXT, {"type": "integer"}]})})
_BOOLEAN = {"type": "boolean"}


def plan_schema(request: PlanRequest) -> dict[str, Json]:
    steps = [_step(tool) for tool in request.tools]
    return record(
        steps=listing({"anyOf": steps}) if steps else listing(record()) | {"maxItems": 0},
        final=_BOOLEAN,
        goal={**TEXT, "enum": ["answer", "act"]},
    )


def _step(tool: ToolSpec) -> dict[str, Json]:
    args = inlined(tool.parameters)
    if fields := args.get("properties"):
        args = {"additionalProperties": False, **args}
        if tool.returns != "passages":  # a search takes words, and never another step's result
            either = {name: {"anyOf": [each, _REFERENCE]} for name, each in fields.items()}
            args["properties"] = either
    named = {**TEXT, "enum": [tool.name]}
    repeat = {"repeat": _BOOLEAN} if tool.effect == "write" else {}
    return record(id=TEXT, tool=named, args=args, after=listing(TEXT), **repeat)


def with_refs(args: Json, top: bool = True) -> Json:
    """``args`` with each reference in the form that a `Step` takes."""
    if isinstance(args, list):
        return [with_refs(item, top=False) for item in args]
    if not isinstance(args, dict):
        return args
    if not top and isinstance(args.get(FROM_STEP), str) and args.keys() <= {FROM_STEP, "path"}:
        return {REF_KEY: args[FROM_STEP], "path": args.get("path") or []}
    return {key: with_refs(item, top=False) for key, item in args.items()}
