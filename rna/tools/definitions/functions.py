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
from rna.contracts.tool import Tool, ToolContext, ToolSpec
from rna.errors import CallFailed, InputError
from rna.tools.definitions.signatures import Signature
from rna.tools.definitions.sync_calls import alone, in_thread


@dataclass(frozen=True, eq=False)
class FunctionTool(Tool):
    """It can still be called as the function that it was."""

    function: Callable[..., Any] = field(kw_only=True, repr=False)
    arguments: Signature = field(kw_only=True, repr=False)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


def _is_context(annotation: object) -> bool:
    return ToolContext in (annotation, typing.get_origin(annotation), *typing.get_args(annotation))


def _gives_passages(annotation: object) -> bool:
    return annotation is Retrieval or typing.get_args(annotation)[:1] == (Passage,)


def _hints(target: Callable[..., Any], name: str) -> dict[str, Any]:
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
    target, bound = function, {}
    if isinstance(function, functools.partial):  # what it binds is the application's to choose
        target, bound = function.func, function.keywords
    own = vars(function) if target is not function else {}
    name = terms.get("name") or own.get("__name__")
    name = name or getattr(target, "__name__", type(target).__name__)
    hints = _hints(target, name)
    parameters = {k: v for k, v in inspect.signature(function).parameters.items() if k not in bound}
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
        fields[parameter.name] = (annotation, default)
    try:
        signature = Signature(fields)
    except pydantic.PydanticUserError as error:
        raise InputError(
            f"The tool {name} has an argument that JSON cannot carry. Use plain types or "
            "pydantic models, and take anything else from a ToolContext."
        ) from error

    is_async = inspect.iscoroutinefunction(function)

    async def invoke(args: dict[str, Json], context: ToolContext[Any]) -> object:
        typed, recorded, *_ = signature.settle(args)
        if context.writes and {key: recorded.get(key) for key in args} != args:
            raise CallFailed("its validators change arguments that were final", billed=False)
        call = functools.partial(function, **typed, **dict.fromkeys(contexts, context))
        if is_async:
            return await call()
        result = await in_thread(call, alone(context))
        return await result if inspect.isawaitable(result) else result

    defaults = {
        "description": inspect.getdoc(function if own.get("__doc__") else target) or "",
        "parameters": signature.schema,
        "returns": "passages" if _gives_passages(hints.get("return")) else "value",
    }
    spec = checked(ToolSpec, **{**defaults, **terms, "name": name})
    return FunctionTool(spec, invoke, signature.validate, function=function, arguments=signature)
