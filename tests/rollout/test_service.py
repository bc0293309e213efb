import difflib
import importlib
import json
import runpy
import sys
import threading
from pathlib import Path

import httpx
import pytest
import uvicorn
from langchain_core.caches import InMemoryCache

from tests.support.servers import free_port, wait_until

SERVICE = Path(__file__).parents[2] / "examples" / "rag_service"
ASKED = {"question": "How many days of annual leave do full-time employees get?"}


def test_the_service_changes_by_at_most_ten_lines():
    before, after = (
        (SERVICE / name).read_text().splitlines() for name in ("before.py", "after.py")
    )
    assert sum(line[0] in "+-" for line in difflib.ndiff(before, after)) <= 10


@pytest.fixture
def service(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(SERVICE)
    runpy.run_path(str(SERVICE / "ingest.py"))
    after = importlib.import_module("after")
    server = uvicorn.Server(uvicorn.Config(after.app, port=free_port(), log_level="warning"))
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        wait_until(lambda: server.started)
        with httpx.Client(base_url=f"http://127.0.0.1:{server.config.port}", timeout=200) as http:
            yield after, http
    finally:
        server.should_exit = True
        thread.join()
        after.ask.rollout.close()
        after.client.clear_system_cache()
        for name in ("before", "after", "models"):
            sys.modules.pop(name, None)


@pytest.mark.models
def test_the_service_goes_through_every_stage_and_back(service, rna_command):
    after, http = service
    after.model.cache = InMemoryCache()  # the same prompt is asked at every stage

    def stored():
        found = after.client.get_collection("handbook").get(include=["embeddings", "documents"])
        return found["ids"], found["documents"], found["embeddings"].tolist()

    def stage(name, *more):
        assert rna_command("rollout", "set", "ask", name, *more).returncode == 0
        wait_until(lambda: after.ask.rollout.setting.stage == name)

    def ask(user="ann"):
        response = http.post("/ask", json=ASKED, headers={"x-user": user})
        return response.raise_for_status().json()

    def report():
        assert after.ask.rollout.flush(200)
        return json.loads(rna_command("rollout", "report", "ask", "--json").stdout)

    collection, old = stored(), ask()
    assert http.get("/openapi.json").json() == importlib.import_module("before").app.openapi()
    assert report()["old"]["requests"] == 0

    stage("observe", "--timeout", "200")
    assert ask() == old
    assert (report()["old"]["supported"]["n"], report()["new"]["requests"]) == (1, 0)
    [observed] = after.agent.store.find()
    assert observed.answer == old["answer"].strip()
    assert rna_command("replay", observed.episode_id).returncode == 0

    stage("shadow", "--sample", "100")
    assert ask() == old
    assert report()["agreement"]["n"] == 1

    stage("canary", "--percent", "50")
    users = {after.ask.rollout.setting.serves(f"None\nu{n}"): f"u{n}" for n in range(20)}
    new = ask(users[True])
    assert (new["sources"], "28" in new["answer"]) == (["leave.md"], True)
    assert ask(users[False]) == old != new

    stage("live")
    assert ask(users[False]) == new
    assert report()["fallbacks"]["value"] == 0

    stage("off")
    assert ask(users[True]) == old
    assert stored() == collection
    assert [each.name for each in after.client.list_collections()] == ["handbook"]
