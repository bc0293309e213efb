import pytest

from tests.support.providers import CLIENTS, Provider


@pytest.fixture
def api():
    """The test fails if the server refused a request, or has a reply left over."""
    with Provider() as server:
        yield server
    assert (server.refused, server.replies) == ([], [])


@pytest.fixture(params=CLIENTS)
def kind(request):
    return request.param
