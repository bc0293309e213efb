"""One connection to an MCP server, on a thread and an event loop of its own.

The SDK's client must be opened and closed by one task, and rna's callers come from any loop.
"""

from __future__ import annotations

import asyncio
import contextlib
import logging
import os
import threading
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from rna.episodes.journal import explain
from rna.foundation.secrets import Secret, mask
from rna.tools.builtin.hosts import Credentials, headers_of

if TYPE_CHECKING:
    from mcp import Client

T = TypeVar("T")
log = logging.getLogger("rna.mcp")


@dataclass(frozen=True)
class Program:
    command: Sequence[str]
    env: Mapping[str, Secret | str]
    cwd: str | None

    @contextlib.asynccontextmanager
    async def transport(self, said: deque[str]) -> AsyncIterator[Any]:
        from mcp.client.stdio import StdioServerParameters, stdio_client

        env = {k: v.reveal() if isinstance(v, Secret) else v for k, v in self.env.items()}
        program, *args = self.command
        server = StdioServerParameters(command=program, args=args, env=env, cwd=self.cwd)
        source, sink = os.pipe()
        with open(sink, "w") as stderr:
            listener = threading.Thread(target=_listen, args=(source, said), daemon=True)
            listener.start()
            try:
                async with stdio_client(server, stderr) as streams:
                    yield streams
            finally:
                stderr.close()
                listener.join(1)


def _listen(source: int, said: deque[str]) -> None:
    """What a server prints goes to a log, not to the terminal. Its last line explains a crash."""
    with open(source, errors="replace") as stream:
        while line := stream.readline(10_000):
            if line := mask(line).strip():
                said.append(line)
                log.info("%r", line)


@dataclass(frozen=True)
class Endpoint:
    url: str
    credentials: Credentials

    @contextlib.asynccontextmanager
    async def transport(self, said: deque[str]) -> AsyncIterator[Any]:
        import httpx2
        from mcp.client.streamable_http import streamable_http_client

        async def note(response: httpx2.Response) -> None:
            if response.is_error:
                said.append(f"HTTP {response.status_code} {response.reason_phrase}")

        async with (
            httpx2.AsyncClient(
                headers=headers_of(self.credentials),
                timeout=httpx2.Timeout(30, read=None),  # each tool has its own
                event_hooks={"response": [note]},
            ) as http,
            # Otherwise one call's network error would cut short every other in flight.
            streamable_http_client(
                self.url, http_client=http, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams


class Connection:
    """A connection that starts when it is made. Once it has ended, it is never reopened."""

    def __init__(self, target: Program | Endpoint, start_seconds: float) -> None:
        self._target, self._start_seconds = target, start_seconds
        self._said: deque[str] = deque(maxlen=1)
        self._loop = asyncio.new_event_loop()
        self._stopping, self._settled = asyncio.Event(), asyncio.Event()
        self._client: Client | None = None
        self._failure = "it was closed"
        self._lock = threading.Lock()
        self._pid = os.getpid()
        self._accepting, self._retired, self._in_flight = True, False, 0
        self._thread = threading.Thread(target=self._run, name="rna-mcp", daemon=True)
        self._thread.start()

    @property
    def usable(self) -> bool:
        return self._accepting and not self._retired and self._pid == os.getpid()

    def ask(self, request: Callable[[Client], Awaitable[T]]) -> Future[T]:
        """Send a request and return its future. Cancelling the future cancels the request.

        If the connection has ended, a `ConnectionError` says why.
        """

        async def run() -> T:
            try:
                await self._settled.wait()
                if self._client is not None:
                    return await request(self._client)
            except asyncio.CancelledError:
                if self._accepting:
                    raise
            raise ConnectionError(self._failure)

        with self._lock:
            if not self._accepting:
                refused: Future[T] = Future()
                refused.set_exception(ConnectionError(self._failure))
                return refused
            self._in_flight += 1
            answer = asyncio.run_coroutine_threadsafe(run(), self._loop)
        answer.add_done_callback(self._landed)
        return answer

    def retire(self) -> None:
        """Close once the calls in flight are over: to cut a write short would lose its outcome."""
        self._retired = True
        if not self._in_flight:
            self.stop()

    def _landed(self, _: object) -> None:
        with self._lock:
            self._in_flight -= 1
        if self._retired:
            self.retire()

    def stop(self) -> None:
        """Begin to close. A forked copy leaves the server to the process that started it."""
        if self._pid == os.getpid():
            with self._lock:
                if self._accepting:
                    self._accepting = False
                    self._loop.call_soon_threadsafe(self._stopping.set)

    def join(self) -> None:
        if self._pid == os.getpid() and threading.current_thread() is not self._thread:
            self._thread.join()

    @property
    def ended(self) -> bool:
        return not self._thread.is_alive()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        try:
            await self._hold()
        except Exception as error:
            self._failure = self._explain(error)
        finally:
            with self._lock:
                self._accepting = False
            self._client = None
            self._settled.set()
            for _ in range(3):  # requests that were just handed over start, and are refused
                await asyncio.sleep(0)

    async def _hold(self) -> None:
        import anyio
        from mcp import Client

        async def watch(scope: anyio.CancelScope) -> None:
            await self._stopping.wait()
            if self._client is None:
                scope.cancel()

        # A result is recorded as it came: refusing its shape would not undo a write.
        client = Client(self._target.transport(self._said), cache=None, validate_tool_results=False)
        # anyio's cancellation, unlike asyncio's, lets the SDK finish stopping the process.
        with anyio.move_on_after(self._start_seconds) as scope:
            watching = asyncio.create_task(watch(scope))
            async with client:
                scope.deadline = float("inf")
                self._client = client
                self._settled.set()
                await watching
        if scope.cancelled_caught and not self._stopping.is_set():
            raise TimeoutError(f"no answer within {self._start_seconds:g} s")

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        return explain(error) + "".join(f" (it said: {line[:300]})" for line in self._said)
