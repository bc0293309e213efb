"""The ``failed_if`` option, by which a tool says that a result such as "Error: …" is a failure."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, ParamSpec

from rna.contracts.base import Json
from rna.contracts.context import Metered
from rna.contracts.tool import Tool, ToolContext
from rna.episodes.journal import explain
from rna.errors import CallFailed, FailureCode, InputError
from rna.foundation.values import as_text, to_json

P = ParamSpec("P")


def with_declared_failures(plain: Tool, failed_if: Callable[[Any], object]) -> Tool:
    if not callable(failed_if):
        raise InputError("failed_if= takes a function: lambda result: result.startswith('Error').")

    async def invoke(args: dict[str, Json], context: ToolContext[Any]) -> object:
        result = await plain.invoke(args, context)
        value = result.value if isinstance(result, Metered) else result
        try:
            failed = failed_if(value)
        except Exception as error:  # the tool has run, so a write must not pass for one that failed
            code: FailureCode = "unknown" if context.writes else "error"
            raise CallFailed(f"its failed_if= raised {explain(error)}", code=code) from error
        if failed:
            raise CallFailed(as_text(to_json(value)))
        return result

    vars(invoke).update(plain=plain, failed_if=failed_if)
    return dataclasses.replace(plain, invoke=invoke)


def with_other_code(declared: Tool, invoke: Any) -> Tool:
    """The same declaration, with its ``failed_if``, over code that someone else supplies."""
    if (failed_if := getattr(declared.invoke, "failed_if", None)) is None:
        return dataclasses.replace(declared, invoke=invoke)
    failing = with_declared_failures(
        with_other_code(vars(declared.invoke)["plain"], invoke), failed_if
    )
    return dataclasses.replace(declared, invoke=failing.invoke)


def takes_failed_if(make: Callable[P, Tool]) -> Callable[P, Tool]:
    """Lets a function that makes a tool accept ``failed_if`` among its options."""

    @functools.wraps(make)
    def made(*args: P.args, **options: P.kwargs) -> Tool:
        failed_if: Any = options.pop("failed_if", None)
        plain = make(*args, **options)
        return plain if failed_if is None else with_declared_failures(plain, failed_if)

    return made
