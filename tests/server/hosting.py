"""A real server in a thread, and the people who call it."""

import json
import ssl
import threading
from contextlib import contextmanager

import uvicorn

from rna import Principal
from rna.server.uvicorn_host import listen
from tests.support.servers import wait_until

NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # saves each client loading the certificates

TOOLS = {"orders:read", "refunds:issue"}
EVERYTHING = {"episodes:run", "episodes:read", "escalations:decide", *TOOLS}
CUSTOMER = Principal(id="support-1", tenant="acme", scopes={"episodes:run", *TOOLS})
REVIEWER = Principal(id="reviewer-1", tenant="acme", scopes=EVERYTHING)
STRANGER = Principal(id="reviewer-2", tenant="globex", scopes=EVERYTHING)
ADMIN = Principal(id="admin-1", scopes=EVERYTHING)


@contextmanager
def hosted(app, listener=None):
    server = uvicorn.Server(
        uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1)
    )
    with listener or listen("127.0.0.1", 0) as listener:
        port = listener.getsockname()[1]
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        wait_until(lambda: server.started or not thread.is_alive())
        assert server.started
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            server.should_exit = True
            thread.join()


def ask(client, question, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return client.post("/v1/episodes", json={"question": question}, headers=headers)


def streaming(client, question, **headers):
    headers = {"Accept": "text/event-stream", **headers}
    return client.stream("POST", "/v1/episodes", json={"question": question}, headers=headers)


def events(response):
    name = None
    for line in response.iter_lines():
        field, _, value = line.partition(": ")
        if field == "event":
            name = value
        elif field == "data":
            yield name, json.loads(value)
