import contextlib
import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from rna import Store
from rna.server import Keys
from rna.server.app import service_of
from rna.server.uvicorn_host import listen
from tests.server.desk import ANSWERED, SLOW, UNKNOWN, Desk
from tests.server.hosting import CUSTOMER, ask
from tests.support.servers import wait_until


def application():
    return Desk(Store()).agent


@contextlib.contextmanager
def rna_serve(*options):
    command = [sys.executable, "-m", "rna", "serve", "--port", "0", "--json", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes) as process:
        try:
            told = json.loads(process.stdout.readline() or pytest.fail(process.stderr.read()))
            headers = {"Authorization": f"Bearer {told['token']}"}
            with httpx.Client(base_url=told["url"], headers=headers, timeout=60) as client:
                yield process, client
        finally:
            process.kill()


def test_with_no_application_it_reviews_the_store_on_loopback_behind_a_token():
    with application() as agent:
        episode_id = agent.run(ANSWERED, principal=CUSTOMER).episode_id
    with rna_serve() as (process, client):
        assert client.base_url.host == "127.0.0.1"
        assert httpx.get(client.base_url.join("/v1/episodes")).status_code == 401
        assert client.get("/v1/me").json()["agent"] is None
        assert client.post(f"/v1/episodes/{episode_id}/replay", json={}).json()["identical"]
        assert "Content-Security-Policy" in client.get("/", follow_redirects=True).headers
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (0, "")


def test_sigterm_tells_a_waiting_client_that_its_episode_was_handed_over():
    options = ("--app", "tests.server.test_command:application", "--scope", "orders:read")
    with rna_serve(*options, "--grace", "0") as (process, client), Store() as store:
        assert ask(client, ANSWERED).json()["status"] == "answered"
        with ThreadPoolExecutor(1) as pool:
            waiting = pool.submit(ask, client, SLOW)
            (running,) = wait_until(lambda: store.find(tool="warehouse"))
            process.terminate()
            response = waiting.result()
        assert process.wait() == 0
        assert (response.status_code, response.json()["code"]) == (503, "shutting_down")
        assert running.episode_id in response.json()["detail"]
        assert store.stalled() == [running.episode_id]


def test_the_command_lines_agent_leaves_alone_what_was_asked_of_other_documents(desk, store):
    service = service_of(desk.agent, {})
    service.setup = ("docs=/handbook",)
    for tags, own in ((["docs=/handbook", "urgent"], True), (["docs=/other"], False), ([], False)):
        episode = store.get(desk.agent.run(UNKNOWN, tags=tags).episode_id)
        assert (service.agent_of(episode) is desk.agent) == own


def test_a_taken_port_and_contradictory_options_are_bad_input(rna_command):
    with listen("127.0.0.1", 0) as taken:
        done = rna_command("serve", "--port", taken.getsockname()[1])
    assert (done.returncode, "--port" in done.stderr) == (2, True)
    for options in (["--temporal", "127.0.0.1:1"], ["--review-only", "--docs", "."]):
        assert rna_command("serve", "--port", 0, *options).returncode == 2


def test_keys_are_made_listed_and_revoked(rna_command):
    terms = ("--scope", "episodes:read", "--tenant", "acme", "--expires", "90d")
    key = rna_command("keys", "create", "auditor-1", *terms).stdout.strip()
    with Store() as store:
        assert Keys(store).principal(key).tenant == "acme"
        listed = rna_command("keys", "list").stdout
        assert "auditor-1" in listed
        assert key not in listed
        assert rna_command("keys", "revoke", listed.splitlines()[1].split()[0]).returncode == 0
        assert Keys(store).principal(key) is None
    assert rna_command("keys", "revoke", key).returncode == 2
    assert rna_command("keys", "create", "nobody", "--scope", "episode:read").returncode == 2
