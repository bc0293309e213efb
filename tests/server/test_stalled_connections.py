import socket
import threading
from contextlib import ExitStack, closing, suppress
from types import SimpleNamespace

import httpx
import pytest
from fastapi import FastAPI, Request

from rna.server import uvicorn_host
from tests.support.servers import wait_until


@pytest.fixture
def server():
    app = FastAPI()

    @app.post("/")
    async def echo(request: Request):
        return len(await request.body())

    async def close(): ...

    server = uvicorn_host.Server(app, SimpleNamespace(close=close), grace=0)
    with uvicorn_host.listen("127.0.0.1", 0) as listener:
        server.address = listener.getsockname()
        # Its own run() sets signal handlers, which only the main thread may.
        thread = threading.Thread(target=super(type(server), server).run, args=([listener],))
        thread.start()
        wait_until(lambda: server.started)
        yield server
        server.should_exit = True
        thread.join()


def is_closed(client):
    with suppress(ConnectionResetError):
        return client.recv(1) == b""
    return True


@pytest.mark.parametrize(
    "sent",
    [b"", b"POST / HTTP/1.1\r\nHo", b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n1"],
)
def test_a_connection_that_stalls_is_closed(server, monkeypatch, sent):
    monkeypatch.setattr(uvicorn_host, "_STALL_SECONDS", {"headers": 0.1, "body": 0.1})
    with socket.create_connection(server.address, timeout=30) as client:
        client.sendall(sent)
        assert is_closed(client)


def test_when_connections_run_short_the_longest_silent_ones_make_room(server, monkeypatch):
    monkeypatch.setitem(uvicorn_host._STALL_SECONDS, "headers", 3600)
    server._most_connections = 10
    with ExitStack() as stack:
        for _ in range(30):
            stack.enter_context(closing(socket.create_connection(server.address)))
        wait_until(lambda: len(server._stalls) and len(server.server_state.connections) == 10)
        assert httpx.post("http://{}:{}/".format(*server.address), content=b"abc").json() == 3
