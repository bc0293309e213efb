import difflib
import functools
import importlib
import json
import runpy
import sys
import threading
import types
from pathlib import Path

import httpx
import pytest
import uvicorn
from langchain_core.caches import InMemoryCache
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.language_models import FakeListChatModel

import rna
from rna.rollout import Rollouts
from tests.support.servers import free_port, wait_until
from tests.support.shop import Doubter, StreamingModel

SERVICE = Path(__file__).parents[2] / "examples" / "rag_service"
ASKED = {"question": "How many days of annual leave do full-time employees get?"}


def test_the_service_changes_by_at_most_twelve_lines():
    before, after = (
        (SERVICE / name).read_text().splitlines() for name in ("before.py", "after.py")
    )
    assert sum(line[0] in "+-" for line in difflib.ndiff(before, after)) <= 12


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
        after.chat.rollout.close()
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


OLD, NEW = "It is ten days.", "Leave is 28 days. Ask your manager."


@pytest.fixture
def scripted_models(monkeypatch):
    """Stands in for the example's models. It gives the one that rna writes with."""
    models, writer = types.ModuleType("models"), StreamingModel([NEW] * 20)
    models.embeddings = DeterministicFakeEmbedding(size=8)
    models.model = FakeListChatModel(responses=[OLD])
    monkeypatch.setitem(sys.modules, "models", models)
    monkeypatch.setattr(rna, "Agent", functools.partial(rna.Agent, writer, evaluator=Doubter()))
    return writer


def test_the_streaming_chat_goes_through_every_stage_with_its_history(scripted_models, service):
    (after, http), rollouts = service, Rollouts(service[0].agent.store)
    history = [{"role": "user", "content": "I am Ann."}, {"role": "assistant", "content": "Hi."}]

    def stage(name, **more):
        rollouts.set("chat", name, **more)
        assert after.chat.rollout.flush()

    def chat(user="ann"):
        body = {"message": "How long is my leave?", "history": history}
        text = http.post("/chat", json=body, headers={"x-user": user}).raise_for_status().text
        wait_until(after.chat.rollout.flush)
        return text

    def heard():
        return [each.text for each in scripted_models.prompts[-1][1:]]

    stage("observe")
    assert chat() == OLD
    [observed] = after.agent.store.find()
    assert (observed.answer, scripted_models.prompts) == (OLD, [])
    assert len(after.agent.store.get(observed.episode_id).result.evidence) == 2

    stage("shadow", sample=100)
    assert chat() == OLD
    assert heard() == ["I am Ann.", "Hi.", "How long is my leave?"]
    assert rollouts.report("chat").agreement.n == 1

    stage("canary", percent=50)
    users = {after.chat.rollout.setting.serves(f"None\nu{n}"): f"u{n}" for n in range(20)}
    assert (chat(users[True]), chat(users[False])) == (NEW, OLD)

    stage("live")
    assert (chat(users[False]), heard()[0]) == (NEW, "I am Ann.")
    stage("off")
    assert chat() == OLD
