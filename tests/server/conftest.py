import contextlib

import httpx
import pytest

from rna.server import Keys, create_app
from tests.server.desk import Desk
from tests.server.hosting import NO_TLS, hosted


@pytest.fixture
def desk(store):
    desk = Desk(store, audit=1)
    yield desk
    desk.ready.set()


@pytest.fixture
def serve():
    """Starts an application on a real port, and gives its URL."""
    with contextlib.ExitStack() as servers:
        yield lambda app: servers.enter_context(hosted(app))


@pytest.fixture
def url(serve, desk):
    return serve(create_app(desk.agent, grace=0))


@pytest.fixture
def connect(store):
    """Gives a client that holds a new key of the principal's."""
    with contextlib.ExitStack() as clients:

        def connect(url, principal, store=store):
            headers = {"Authorization": f"Bearer {Keys(store).create(principal)}"}
            client = httpx.Client(base_url=url, headers=headers, timeout=60, verify=NO_TLS)
            return clients.enter_context(client)

        yield connect
