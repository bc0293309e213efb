"""``@tool``, and the set of tools that an agent has."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Collection, Iterable, Mapping
from decimal import Decimal
from typing import Any, Literal, TypedDict, TypeVar, Unpack, overload

from rna.contracts.base import Json, checked
from rna.contracts.tool import ArgumentError, Tool, ToolSpec
from rna.errors import InputError
from rna.foundation.schemas import defaults_of, with_amounts, with_objects
from rna.foundation.values import to_json
from rna.tools.definitions.failures import with_declared_failures
from rna.tools.definitions.functions import FunctionTool, from_function
from rna.tools.definitions.imported import from_langchain, from_retriever
from rna.tools.definitions.json_schema import problems_with
from rna.tools.definitions.signatures import FinalArguments

T = TypeVar("T")


class ToolOptions(TypedDict, total=False):
    """The keyword options of ``@tool``, the built-in tools and MCP tools. All are optional.

    The defaults below are those of a function. A built-in or imported tool may have others.

    Attributes:
        name: What plans call the tool. By default, the function's name.
        description: What the planner is told about it. By default, the function's docstring.
        effect: ``"read"`` (the default) or ``"write"``. A write must name a scope.
        scopes: The scopes that a caller needs, all of them.
        cost: Dollars for each attempt, whether or not it succeeds.
        approval: Whether a reviewer must approve every call.
        confirm: Whether the requester must confirm every call.
        idempotent: Whether the write is safe to repeat under the same idempotency key.
        timeout: Seconds for each attempt. By default there is no limit.
        retries: How many more attempts a failed call gets, from 0 (the default) to 10. A write that
            is not idempotent is retried only after a transient `CallFailed`.
        concurrency: The most calls at once, per process.
        rate: The most calls a second, per process.
        owner: Whom its escalations are routed to.
        version: Part of each recorded request. A write that waited is denied if this has changed.
        trusted: Whether its results are your own data, so that a write built on them needs no
            approval.
        derived: Whether a model writes its result, which is then checked before a step builds on
            it.
        return_direct: Whether, in `Agent.chat`, its result ends the turn and is the reply, as for a
            hand-over to a person. A LangChain tool keeps its own ``return_direct``.
        failed_if: A function of each result that says whether it reports a failure, such as
            ``lambda text: text.startswith("Error")``. Only `tool` takes this option, so wrap a
            built-in or MCP tool to use it: ``tool(existing, failed_if=...)``.
    """

    name: str
    description: str
    effect: Literal["read", "write"]
    scopes: Collection[str]
    cost: str | Decimal | float
    approval: bool
    confirm: bool
    idempotent: bool
    timeout: float | None
    retries: int
    concurrency: int | None
    rate: float | None
    owner: str | None
    version: str
    trusted: bool
    derived: bool
    return_direct: bool
    failed_if: Callable[[Any], object]


Terms = ToolOptions  # the name under which it was released


@overload
def tool(
    source: None = None, /, **options: Unpack[ToolOptions]
) -> Callable[[Callable[..., Any]], FunctionTool]: ...
@overload
def tool(source: Callable[..., Any], /, **options: Unpack[ToolOptions]) -> FunctionTool: ...
@overload
def tool(source: object, /, **options: Unpack[ToolOptions]) -> Tool: ...
def tool(source: object = None, /, **options: Unpack[ToolOptions]) -> object:
    """Make a tool that an agent can call. Use it as ``@tool``, ``@tool(...)`` or ``tool(source)``.

    A function's name, docstring and type hints tell the planner how to call it. With no options it
    is a free read that needs no scope. A LangChain tool counts as a write that needs the scope
    ``tools:NAME`` unless the options say otherwise.

    Args:
        source: A typed function, sync or async, or a LangChain tool or retriever. Given an existing
            `Tool`, this makes a copy with the options changed.
        **options: Any of `ToolOptions`, such as ``effect``, ``scopes``, ``approval``, ``confirm``,
            ``cost``, ``timeout`` and ``retries``.

    Returns:
        The tool, or a decorator if ``source`` is left out.

    Raises:
        InputError: If ``source`` cannot be a tool, an option is unknown or invalid, or a write
            names no scope.

    Example:
        >>> @tool(effect="write", scopes={"refunds:issue"}, approval=True)
        ... def refund(order_id: str, amount: Decimal) -> str:
        ...     '''Refund an order.'''
        ...     return payments.refund(order_id, amount)
    """
    if source is None:
        return lambda function: tool(function, **options)
    if (failed_if := options.pop("failed_if", None)) is not None:
        return with_declared_failures(tool(source, **options), failed_if)
    if isinstance(source, Tool):
        return dataclasses.replace(
            source, spec=checked(ToolSpec, **{**dict(source.spec), **options})
        )
    if (imported := _from_langchain(source, options)) is not None:
        return imported
    if not callable(source):
        raise InputError(f"A {type(source).__name__} cannot be a tool. {_ADVICE}")
    return from_function(source, options)


_ADVICE = "Use @tool on a function, or .as_tool() on a Knowledge or an Agent."


def _from_langchain(source: object, options: Mapping[str, Any]) -> Tool | None:
    # By name, so that an application without LangChain tools does not pay for importing them.
    bases = {f"{kind.__module__}.{kind.__name__}" for kind in type(source).__mro__}
    if "langchain_core.tools.base.BaseTool" in bases:
        return from_langchain(source, options)  # type: ignore[arg-type]
    if "langchain_core.retrievers.BaseRetriever" in bases:
        return from_retriever(source, options)  # type: ignore[arg-type]
    return None


def register(sources: Iterable[object]) -> dict[str, Tool]:
    """Tools by name. A bare function is refused, since nobody has said what it may do."""
    tools: dict[str, Tool] = {}
    for source in sources:
        each = source if isinstance(source, Tool) else _from_langchain(source, {})
        if each is None:
            name = getattr(source, "__name__", type(source).__name__)
            raise InputError(f"{name} is not a tool. {_ADVICE}")
        if tools.setdefault(each.name, each) is not each:
            raise InputError(f"Two tools are named {each.name}. Rename one: tool(it, name=...).")
    return tools


def settled(each: Tool, args: Mapping[str, Json], *, lenient: bool = True) -> FinalArguments:
    """The final arguments, for a rule and for the record. Raises `ValueError`."""
    if isinstance(each, FunctionTool):
        settle = functools.partial(each.arguments.settle, lenient=lenient)
        return _as_meant(settle, each, args) if lenient else settle(args)
    typed = validated(each, to_json(args), lenient=lenient)  # a copy, which its code may change
    recorded, schema = to_json(typed), each.spec.parameters
    if each.validate is None:  # the other side fills its defaults in
        typed = to_json(defaults_of(schema)) | typed
    return FinalArguments(typed, recorded, with_amounts(typed, schema))


def validated(each: Tool, args: Mapping[str, Json], *, lenient: bool = True) -> dict[str, Any]:
    """The final arguments, as the tool will get them. Raises `ValueError`.

    ``lenient`` also takes an object as JSON text, the JSON form of a strict model, and patterns
    in JavaScript's syntax. It is off for an episode that was recorded without it.
    """

    def validate(given: Mapping[str, Json]) -> dict[str, Any]:
        if isinstance(each, FunctionTool):
            return each.arguments.validate(given, lenient=lenient)
        if each.validate is not None:
            return each.validate(given)
        if problems := problems_with(given, each.spec.parameters, lenient=lenient):
            raise ArgumentError(problems)
        return dict(given)

    return _as_meant(validate, each, args) if lenient else validate(args)


def _as_meant(check: Callable[[Mapping[str, Json]], T], each: Tool, args: Mapping[str, Json]) -> T:
    """Arguments that are valid as they stand are never read in another way."""
    try:
        return check(args)
    except ArgumentError:
        if (decoded := with_objects(dict(args), each.spec.parameters)) == args:
            raise
    return check(decoded)
