"""Runs the application under uvicorn, with a shutdown that tells waiting clients what happened."""

from __future__ import annotations

import asyncio
import contextlib
import signal
import socket
import sys
import time
from typing import Any

import uvicorn
from fastapi import FastAPI

from rna.errors import InputError
from rna.server.workload import Workload

_FLUSH_SECONDS = 5
_STALL_SECONDS = {"headers": 10, "body": 60, "reader": 60}
"""How long a connection may keep the server waiting for each thing."""
_MOST_FILES = 65_536


def listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address[:2], family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"Cannot listen on {host}:{port}: {error}. Choose another with --host or --port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _allow_more_files() -> int:
    """Raise the limit on open files, which is often 1,024, and return what it now is."""
    if sys.platform == "win32":
        return _MOST_FILES
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MOST_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_FILES)
    if soft == resource.RLIM_INFINITY:
        return _MOST_FILES
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def _stall_of(connection: Any) -> tuple[str, object] | None:
    """What the server awaits from this client, and since which request. None if nothing."""
    request = connection.cycle
    if connection.flow.write_paused or connection.transport.get_write_buffer_size():
        return "reader", (request, connection.transport.get_write_buffer_size())
    if request is None or request.response_complete:
        return "headers", request
    return ("body", request) if request.more_body else None


class Server(uvicorn.Server):
    def __init__(self, app: FastAPI, workload: Workload, grace: float) -> None:
        config = uvicorn.Config(
            app,
            log_level="warning",
            access_log=False,  # query strings hold what reviewers searched for
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=int(grace) + _FLUSH_SECONDS,
        )
        super().__init__(config)
        self._workload = workload
        self._stalls: dict[Any, tuple[tuple[str, object], float]] = {}
        self._most_connections = _allow_more_files() * 3 // 4  # the rest are for stores and tools

    async def on_tick(self, counter: int) -> bool:
        if counter % 5 == 0 or len(self.server_state.connections) > self._most_connections:
            self._close_stalled()
        return await super().on_tick(counter)

    def _close_stalled(self) -> None:
        """uvicorn times a connection out only between requests, and only while it sends nothing."""
        now, earlier = time.monotonic(), self._stalls
        self._stalls = {}
        for connection in self.server_state.connections:
            if (stall := _stall_of(connection)) is not None:
                known = earlier.get(connection)
                self._stalls[connection] = known if known and known[0] == stall else (stall, now)
        excess = len(self.server_state.connections) - self._most_connections
        oldest_first = sorted(self._stalls.items(), key=lambda item: item[1][1])
        for place, (connection, ((awaited, _), since)) in enumerate(oldest_first):
            if place < excess or now - since > _STALL_SECONDS[awaited]:
                connection.transport.abort()

    def run(self, sockets: list[socket.socket] | None = None) -> None:
        # uvicorn raises the signal again when it has stopped. By default that would kill the
        # process before its last spans are exported.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self.handle_exit)
        super().run(sockets)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Left to the lifespan, this would begin only after uvicorn had cut the requests off.
        closing = asyncio.create_task(self._workload.close())
        await super().shutdown(sockets)
        closing.cancel()
