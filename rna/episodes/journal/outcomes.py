"""Runs one leaf call and turns whatever happens into a result that can be recorded."""

from __future__ import annotations

import asyncio
import re
import traceback
from collections.abc import Awaitable, Callable, Iterable, Iterator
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


_UNUSABLE_ANSWER = re.compile(
    "WriteError|CloseError|DecodingError|ContentDecoding|ChunkedEncoding|TooManyRedirects"
    "|ConnectionClosed|BadStatusLine|SSLEOF|ResponseValidation|ContentTypeError|PayloadError"
)
_LOST_DATABASE = re.compile("server closed the connection|connection is lost|lost connection", re.I)


def _causes(error: object, depth: int = 0) -> Iterator[BaseException]:
    """Clients wrap what went wrong in errors of their own. A failed connection sent nothing."""
    if isinstance(error, BaseException) and depth <= 5:
        if type(error).__name__.startswith("ConnectTimeout"):
            return
        yield error
        inner = [error.__cause__, getattr(error, "reason", None), *error.args]
        inner += error.exceptions if isinstance(error, BaseExceptionGroup) else [error.__context__]
        for each in inner:
            yield from _causes(each, depth + 1)


def _went_unanswered(error: BaseException) -> bool:
    """A request may have arrived, and no reply did."""
    return any(_UNANSWERED.search(kind.__name__) for kind in type(error).__mro__)


def _may_have_acted(error: BaseException) -> bool:
    """A request was sent, and what came back does not say that it was refused."""
    names = " ".join(kind.__name__ for kind in type(error).__mro__)
    if "OperationalError" in names:
        return bool(_LOST_DATABASE.search(str(error)))
    status = status_of(error)
    if status is not None:
        return status >= 499 or status in (301, 302, 303)
    return bool(_UNUSABLE_ANSWER.search(names)) or _came_from_a_response(error)


def _came_from_a_response(error: BaseException) -> bool:
    """Whether ``response.json()`` raised it, and not the parsing of an argument."""
    frames = traceback.walk_tb(error.__traceback__)
    return isinstance(error, ValueError) and any(
        frame.f_code.co_qualname.endswith("Response.json") for frame, _ in frames
    )


def status_of(error: BaseException) -> int | None:
    """The HTTP status that a client's error carries, wherever that client keeps it."""
    response = getattr(error, "response", None)
    found = [getattr(each, "status_code", None) for each in (error, response)]
    if isinstance(response, dict):  # botocore
        found.append(response.get("ResponseMetadata", {}).get("HTTPStatusCode"))
    if response is not None or hasattr(error, "headers"):  # Google, urllib and aiohttp
        found += [getattr(error, "status", None), vars(error).get("code")]
    return next((each for each in found if isinstance(each, int) and 100 <= each < 600), None)


async def attempt(
    perform: Perform,
    timeout: float | None,
    *,
    writes: bool = False,
    raises: tuple[type[Exception], ...] = (),
) -> Outcome:
    """Any error but those in ``raises`` becomes the call's outcome."""
    limit = asyncio.timeout(timeout)
    try:
        async with limit:
            returned = await perform()
    except raises:
        raise
    except asyncio.CancelledError:
        task = asyncio.current_task()
        if task is not None and task.cancelling():
            raise
        return failure("unknown", "the call cancelled itself")
    except (Exception, SystemExit) as error:
        if limit.expired():
            return failure("timeout", f"no result within {timeout:g} s")
        if not isinstance(error, RnaError) and any(
            _went_unanswered(each) or (writes and _may_have_acted(each)) for each in _causes(error)
        ):
            return failure("timeout", explain(error))
        free = isinstance(error, CallFailed) and not error.billed
        return Outcome(error=error_of(error), cost=Cost(calls=1) if free else None)
    cost = None
    if isinstance(returned, Metered):
        cost, returned = returned.cost, returned.value
    try:
        value = to_json(returned, 2 * WRAPPING + 1)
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
