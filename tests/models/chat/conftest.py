import os

import pytest

from tests.support.providers import CLIENTS, Provider


@pytest.fixture(autouse=True)
def _no_credential_look_ups(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("AWS_", "GOOGLE_", "AZURE_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    monkeypatch.setenv("NO_GCE_CHECK", "true")


@pytest.fixture
def api():
    """The test fails if the server refused a request, or has a reply left over."""
    with Provider() as server:
        yield server
    assert (server.refused, server.replies) == ([], [])


@pytest.fixture(params=CLIENTS)
def kind(request):
    return request.param
