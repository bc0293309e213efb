"""Watches what is really sent and received for one call of an MCP tool.

The SDK makes up a protocol error when it cannot use an answer, and that error looks like a
server's refusal. Only what crossed the wire shows whether the tool can have run.
"""

from __future__ import annotations

import weakref
from contextvars import ContextVar
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any, Self

from rna.contracts.base import Json
from rna.episodes.journal import explain
from rna.errors import CallFailed
from rna.models.chat import retry_after

_REFUSALS = (-32600, -32601, -32602)  # an invalid request, an unknown method, invalid parameters
_PROTOCOL_TYPES = ("application/json", "text/event-stream")
_SENT_ON = (HTTPStatus.TEMPORARY_REDIRECT, HTTPStatus.PERMANENT_REDIRECT)
_BUSY = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
_CUT_BY_A_PROXY = 499


@dataclass(eq=False)
class Exchange:
    """``result`` is the server's own JSON. ``response`` is the last HTTP response, if any."""

    requests: int = 0
    result: dict[str, Json] | None = None
    response: Any = field(default=None, repr=False)

    def failure(self, tool: str, error: Exception) -> CallFailed:
        """Say that the tool did not run only when that is certain."""
        from mcp import MCPError

        status = None if self.response is None else self.response.status_code
        answered = f"HTTP {status} {self.response.reason_phrase}".strip() + ", " if status else ""
        cause = answered + explain(error)
        if self.requests == 1 and self.result is None and not rejects_own_output(str(error)):
            if status in _BUSY:
                wait = retry_after(self.response.headers)
                message = f"{tool} was not run: {answered.removesuffix(', ')}"
                return CallFailed(message, code="transient", retry_after=wait, billed=False)
            code = error.code if isinstance(error, MCPError) else None
            if status and HTTPStatus.BAD_REQUEST <= status < _CUT_BY_A_PROXY:
                return CallFailed(f"{tool} was refused: {cause}")
            if type(error) is MCPError and code in _REFUSALS and self._speaks_the_protocol():
                return CallFailed(f"{tool} was refused: {error}")
        # As after a timeout, nobody knows whether it acted.
        return CallFailed(f"{tool} gave no result: {cause}", code="timeout")

    def _speaks_the_protocol(self) -> bool:
        if self.response is None:
            return True
        kind = self.response.headers.get("content-type", "").lower()
        return bool(self.response.status_code == HTTPStatus.OK and kind.startswith(_PROTOCOL_TYPES))


current: ContextVar[Exchange | None] = ContextVar("rna_mcp_exchange", default=None)
"""The SDK carries the caller's context to the task that posts the request."""


def rejects_own_output(message: str) -> bool:
    """Servers report a result that breaks the tool's output schema, after the tool has run."""
    return "output validation error" in message.lower()


def note_response(response: Any) -> None:
    """Keep the response that says the most about whether the call was carried out."""
    exchange = current.get()
    if exchange is not None and (
        exchange.response is None or exchange.response.status_code in _SENT_ON
    ):
        exchange.response = response


def watched(streams: Any) -> tuple[Any, Any]:
    """A transport's streams, which now report each tool call to its `Exchange`."""
    calls: weakref.WeakValueDictionary[str, Exchange] = weakref.WeakValueDictionary()
    return _Watched(streams[0], calls), _Watched(streams[1], calls)


class _Watched:
    def __init__(self, stream: Any, calls: weakref.WeakValueDictionary[str, Exchange]) -> None:
        self._stream, self._calls = stream, calls

    async def send(self, item: Any) -> None:
        exchange = current.get()
        if exchange is not None and getattr(item.message, "method", None) == "tools/call":
            exchange.requests += 1
            self._calls[str(item.message.id)] = exchange
        await self._stream.send(item)

    async def receive(self) -> Any:
        return self._noted(await self._stream.receive())

    async def __anext__(self) -> Any:
        return self._noted(await anext(self._stream))

    def _noted(self, item: Any) -> Any:
        message: Any = getattr(item, "message", None)
        if hasattr(message, "result") and (exchange := self._calls.get(str(message.id))):
            exchange.result = message.result
        return item

    def __aiter__(self) -> Self:
        return self

    async def __aenter__(self) -> Self:
        await self._stream.__aenter__()
        return self

    async def __aexit__(self, *error: object) -> Any:
        return await self._stream.__aexit__(*error)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
