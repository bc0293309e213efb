"""Runs the application under uvicorn, with a shutdown that tells waiting clients what happened."""

from __future__ import annotations

import asyncio
import signal
import socket

import uvicorn
from fastapi import FastAPI

from rna.errors import InputError
from rna.server.workload import Workload

_FLUSH_SECONDS = 5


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
