"""Runs one leaf call and turns whatever happens into a result that can be recorded."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass

from rna.contracts.base import Json
from rna.contracts.budget import Cost
from rna.contracts.context import Metered
from rna.errors import CallFailed, Halted, RnaError
from rna.foundation.secrets import mask
from rna.foundation.values import (
    MAX_VALUE_BYTES,
    WRAPPING,
    Unrecordable,
    clean_text,
    dumps,
    to_json,
)

Perform = Callable[[], Awaitable[object]]
_MAX_MESSAGE = 2000


@dataclass(frozen=True)
class Outcome:
    """A value or an error. ``cost`` is None when the call costs what was reserved for it."""

    value: Json = None
    error: dict[str, Json] | None = None
    cost: Cost | None = None


def failure(code: str, message: str, cost: Cost | None = None) -> Outcome:
    return Outcome(error={"code": code, "message": message}, cost=cost)


def explain(error: BaseException) -> str:
    """An exception as one bounded line that holds no known secret."""
    text = str(error) if isinstance(error, RnaError) else f"{type(error).__name__}: {error}"
    return " ".join(mask(clean_text(text)).split())[:_MAX_MESSAGE].removesuffix(":")


def error_of(error: BaseException) -> dict[str, Json]:
    code = error.code if isinstance(error, CallFailed | Halted) else "error"
    recorded: dict[str, Json] = {"code": code, "message": explain(error)}
    if isinstance(error, CallFailed) and error.retry_after is not None:
        recorded["retry_after"] = error.retry_after
    return recorded


def exception_of(error: dict[str, Json]) -> CallFailed | Halted:
    if error["code"] in ("budget", "cancelled"):
        return Halted(error["message"], code=error["code"])
    return CallFailed(error["message"], code=error["code"], retry_after=error.get("retry_after"))


_UNANSWERED = re.compile(
    "Timeout|ConnectionReset|ConnectionAborted|BrokenPipe|Disconnected|IncompleteRead"
    "|ProtocolError|ReadError"
)


def _went_unanswered(error: object, depth: int = 0) -> bool:
    """A request may have arrived, and no reply did. Clients wrap that in errors of their own."""
    if not isinstance(error, BaseException) or depth > 5:
        return False
    names = [kind.__name__ for kind in type(error).__mro__]
    if names[0].startswith("ConnectTimeout"):
        return False
    inner = [error.__cause__, getattr(error, "reason", None), *error.args]
    inner += error.exceptions if isinstance(error, BaseExceptionGroup) else [error.__context__]
    return any(map(_UNANSWERED.search, names)) or any(_went_unanswered(e, depth + 1) for e in inner)


async def attempt(perform: Perform, timeout: float | None) -> Outcome:
    limit = asyncio.timeout(timeout)
    try:
        async with limit:
            returned = await perform()
    except asyncio.CancelledError:
        task = asyncio.current_task()
        if task is not None and task.cancelling():
            raise
        return failure("unknown", "the call cancelled itself")
    except (Exception, SystemExit) as error:
        if limit.expired():
            return failure("timeout", f"no result within {timeout:g} s")
        if not isinstance(error, RnaError) and _went_unanswered(error):
            return failure("timeout", explain(error))
        free = isinstance(error, CallFailed) and not error.billed
        return Outcome(error=error_of(error), cost=Cost(calls=1) if free else None)
    cost = None
    if isinstance(returned, Metered):
        cost, returned = returned.cost, returned.value
    try:
        value = to_json(returned, 2 * WRAPPING)
        size = len((value if isinstance(value, str) else dumps(value)).encode())
        if size > MAX_VALUE_BYTES:
            raise Unrecordable(f"{size:,} bytes, over the limit of {MAX_VALUE_BYTES:,}")
    except Exception as error:
        what = mask(str(error)) if isinstance(error, Unrecordable) else explain(error)
        return failure("unrecordable", f"it returned {what}, which cannot be recorded", cost)
    return Outcome(value, cost=cost)


async def gather_in_order(branches: Iterable[Awaitable[Json]]) -> list[Json]:
    results = await asyncio.gather(*branches, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return list(results)
