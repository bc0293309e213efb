"""Python in pydantic-monty: a separate process with no files, network or environment."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Unpack

from rna.contracts.base import Json
from rna.errors import CallFailed, import_extra
from rna.foundation.values import Unrecordable, to_json
from rna.tools.builtin.limits import require_positive
from rna.tools.definitions.failures import takes_failed_if
from rna.tools.definitions.functions import FunctionTool, from_function
from rna.tools.registry import ToolOptions

_GRACE_SECONDS = 0.5
"""For code that is stuck inside one operation, after which its process is killed."""

_DESCRIPTION = """\
Run Python in a sandbox, for at most {seconds:g} s. Gives {{"result": the value of the last \
expression, "printed": what was printed}}. Each entry of inputs is a global variable: pass earlier \
results there. There are no files, no network and no packages, only modules such as math, decimal, \
statistics, datetime, re and json. Nothing is kept between calls."""


@takes_failed_if
def sandbox(
    *,
    seconds: float = 5,
    max_memory: int = 128 * 2**20,
    max_output: int = 64 * 2**10,
    **options: Unpack[ToolOptions],
) -> FunctionTool:
    """Make the tool ``python``, which runs code with no files, network or environment.

    Each call has its own process, and nothing is kept between calls. A call returns the value of
    the last expression and anything that was printed.

    Args:
        seconds: How long the code may run.
        max_memory: How many bytes of memory it may use.
        max_output: The limit on what it prints, in bytes, and on the size of its result.
        **options: Any of `ToolOptions`. ``trusted`` defaults to True and ``concurrency`` to 4.

    Raises:
        MissingExtraError: If the ``sandbox`` extra is not installed.
        InputError: If a limit is not positive.

    Example:
        >>> Agent(model="openai:gpt-4.1", tools=[sandbox(seconds=2)])
    """
    require_positive(seconds=seconds, max_memory=max_memory, max_output=max_output)
    monty = import_extra("pydantic_monty", "sandbox", "The Python sandbox")
    limits = {"max_feed_duration_secs": seconds, "max_memory": int(max_memory)}

    async def python(code: str, inputs: dict[str, Any] | None = None) -> dict[str, Json]:
        printed = monty.CollectString(int(max_output))
        pool = monty.AsyncMonty(
            min_processes=0, max_processes=1, feed_duration_limit_grace=_GRACE_SECONDS
        )
        try:
            # Time asleep is outside the sandbox's clock, so sleep returns at once.
            async with pool, pool.checkout(limits=limits, os_policy={"sleep": "zero"}) as session:
                value = await session.feed_run(code, inputs=inputs, print_callback=printed)
        except monty.MontyError as error:
            raise CallFailed(_problem(monty, error, seconds, int(max_output))) from None
        result = {"result": _bounded(value, int(max_output))}
        return {**result, "printed": printed.output} if printed.output else result

    description = _DESCRIPTION.format(seconds=seconds)
    defaults = {"description": description, "trusted": True, "concurrency": 4}
    return from_function(python, {**defaults, **options})


def _problem(monty: Any, error: Any, seconds: float, max_output: int) -> str:
    if getattr(error, "timed_out", False) or "feed time limit exceeded" in str(error):
        return f"the code was stopped after {seconds:g} s"
    if str(error).endswith(f"bytes > {max_output} bytes"):  # it says "memory" of this limit too
        return f"the code printed more than {max_output:,} bytes; print less"
    if not isinstance(error, monty.MontyRuntimeError | monty.MontySyntaxError):
        return f"the sandbox failed: {error}"
    frames = error.traceback()
    return (f"line {frames[-1].line}: " if frames else "") + str(error.display("type-msg"))


def _bounded(value: object, most: int) -> Json:
    """Return ``value`` as JSON, or fail the call if it is too large.

    Its size is counted before it is copied, because a few shared lists can expand to billions of
    items.
    """
    pending, size = [value], 0
    while pending:
        item = pending.pop()
        if isinstance(item, Mapping):
            pending += [*item.keys(), *item.values()]
        elif isinstance(item, list | tuple | set | frozenset):
            pending += item
        elif isinstance(item, int):
            size += item.bit_length() // 3
        elif isinstance(item, str | bytes):
            size += len(item)
        elif type(item).__name__.startswith("Monty"):
            raise CallFailed("the result holds a function, class or instance; return plain data")
        size += 1
        if size + len(pending) > most:
            raise CallFailed(f"the result is larger than {most:,} characters; return less")
    try:
        return to_json(value)
    except Unrecordable as error:
        raise CallFailed(f"the result holds {error}; return plain data") from None
