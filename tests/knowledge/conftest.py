import functools
import http.server
import subprocess
import sys
import threading
import time
from pathlib import Path

import httpx
import pytest

from tests.knowledge.support import knowledge_at
from tests.support.servers import free_port


@pytest.fixture
def docs(tmp_path, monkeypatch):
    """An empty folder, whose files are cited as ``docs/…``."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "docs").mkdir()
    return Path("docs")


@pytest.fixture
def knowledge(tmp_path):
    return knowledge_at(tmp_path / "index")


@pytest.fixture
def site(docs):
    """The address of a web server for ``docs``."""

    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *args):
            pass

        def do_GET(self):
            if (docs / ".down").exists():
                self.send_error(503)
            else:
                super().do_GET()

    handler = functools.partial(Quiet, directory=docs.resolve())
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="session")
def chroma_server(tmp_path_factory):
    port = free_port()
    folder = tmp_path_factory.mktemp("chroma")
    command = [Path(sys.executable).with_name("chroma"), "run", "--path", folder]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as server:
        try:
            for _ in range(600):
                assert server.poll() is None, "chroma run exited"
                try:
                    httpx.get(f"{url}/api/v2/heartbeat").raise_for_status()
                    break
                except httpx.HTTPError:
                    time.sleep(0.1)
            yield url
        finally:
            server.kill()
