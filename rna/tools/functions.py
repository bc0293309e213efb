"""A typed Python function as a tool."""

from __future__ import annotations

import functools
import inspect
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pydantic

from rna.contracts.base import Json, checked
from rna.contracts.evidence import Passage, Retrieval
from rna.contracts.tool import ArgumentError, Tool, ToolContext, ToolSpec
from rna.episodes.values import to_json
from rna.errors import CallFailed, InputError
from rna.tools.threads import alone, in_thread


@dataclass(frozen=True, eq=False)
class FunctionTool(Tool):
    """It can still be called as the function that it was."""

    function: Callable[..., Any] = field(kw_only=True, repr=False)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


def argument_error(error: pydantic.ValidationError) -> ArgumentError:
    problems: dict[str, str] = {}
    for item in error.errors():
        name, *inner = map(str, item["loc"] or ("arguments",))
        problems.setdefault(name, f"{'.'.join(inner)} {item['msg']}".strip())
    return ArgumentError(problems)


def _is_context(annotation: object) -> bool:
    return ToolContext in (annotation, typing.get_origin(annotation), *typing.get_args(annotation))


def _gives_passages(annotation: object) -> bool:
    return annotation is Retrieval or typing.get_args(annotation)[:1] == (Passage,)


def _hints(function: Callable[..., Any], name: str) -> dict[str, Any]:
    target = function.func if isinstance(function, functools.partial) else function
    try:
        return typing.get_type_hints(
            target if inspect.isroutine(target) else type(target).__call__, include_extras=True
        )
    except NameError as error:
        raise InputError(
            f"The annotations of the tool {name} cannot be resolved ({error}). "
            "Define or import their types at the top of the module."
        ) from error


def _require_plain(function: Callable[..., Any], name: str, parameters: list[str]) -> None:
    if name == "<lambda>":
        raise InputError("A lambda has no name for a plan to call it by. Give it one: name=....")
    if parameters[:1] == ["self"]:
        raise InputError(f"{name} is a method with no object. Use tool(your_object.{name}).")
    # Its body would never run, and a write would count as done.
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise InputError(f"The tool {name} yields, and a tool has one result. Return a list.")


def from_function(function: Callable[..., Any], terms: Mapping[str, Any]) -> FunctionTool:
    name = terms.get("name") or getattr(function, "__name__", type(function).__name__)
    hints = _hints(function, name)
    parameters = inspect.signature(function).parameters
    _require_plain(function, name, list(parameters))
    contexts = [each for each in parameters if _is_context(hints.get(each))]
    fields: dict[str, Any] = {}
    for parameter in parameters.values():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise InputError(f"The tool {name} takes {parameter}. Give each argument a plain name.")
        if parameter.name in contexts:
            continue
        annotation = hints.get(parameter.name, Any)
        if annotation in (pydantic.SecretStr, pydantic.SecretBytes):
            raise InputError(
                f"The tool {name} takes the secret {parameter.name} from a plan, which is "
                "recorded. Read it inside the tool with Secret('NAME').reveal()."
            )
        default = ... if parameter.default is parameter.empty else parameter.default
        # Under an alias, a parameter may be called json, schema or anything else of pydantic's.
        aliased = typing.Annotated[annotation, pydantic.Field(alias=parameter.name)]  # type: ignore[valid-type]
        fields[f"p_{parameter.name}"] = (aliased, default)
    config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False)
    try:
        model = pydantic.create_model("Arguments", __config__=config, **fields)
        schema = model.model_json_schema()
    except pydantic.PydanticUserError as error:
        raise InputError(
            f"The tool {name} has an argument that JSON cannot carry. Use plain types or "
            "pydantic models, and take anything else from a ToolContext."
        ) from error

    def validate(args: Mapping[str, Json]) -> dict[str, Any]:
        try:
            return {key[2:]: value for key, value in model.model_validate(dict(args))}
        except pydantic.ValidationError as error:
            raise argument_error(error) from error

    is_async = inspect.iscoroutinefunction(function)

    async def invoke(args: dict[str, Json], context: ToolContext[Any]) -> object:
        typed = validate(args)
        if context.writes and {k: to_json(typed[k]) for k in args} != args:
            raise CallFailed("its validators change arguments that were final", billed=False)
        call = functools.partial(function, **typed, **dict.fromkeys(contexts, context))
        if is_async:
            return await call()
        result = await in_thread(call, alone(context))
        return await result if inspect.isawaitable(result) else result

    defaults = {
        "description": inspect.getdoc(function) or "",
        "parameters": _without_titles(schema),
        "returns": "passages" if _gives_passages(hints.get("return")) else "value",
    }
    spec = checked(ToolSpec, **{**defaults, **terms, "name": name})
    return FunctionTool(spec, invoke, validate, function=function)


def _without_titles(schema: Json) -> Json:
    """Pydantic's titles repeat the names, in every prompt."""
    if isinstance(schema, dict):
        return {
            key: item
            if key in ("default", "const", "examples") and "type" in schema
            else _without_titles(item)
            for key, item in schema.items()
            if not (key == "title" and isinstance(item, str))
        }
    return list(map(_without_titles, schema)) if isinstance(schema, list) else schema
