import socket

import pytest

from rna.errors import RnaError
from rna.knowledge.index import chroma


def test_a_chroma_server_that_never_answers_is_an_error(monkeypatch):
    monkeypatch.setattr(chroma, "_CONNECT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        server = chroma.ServerChroma(f"http://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(RnaError, match="no answer within"):
            server.revision("any")
