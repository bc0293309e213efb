import json
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider

from rna import Store
from rna.errors import InputError
from rna.server import create_app
from tests.server.desk import ANSWERED, REFUND, SLOW, UNKNOWN, WINDOW, Desk
from tests.server.hosting import CUSTOMER, REVIEWER, STRANGER, ask, events, hosted, streaming
from tests.support.agents import replay_without_code
from tests.support.servers import is_listening, wait_until


class Spans(SpanProcessor):
    def __init__(self):
        self.open, self.ended, self.said = set(), [], []

    def on_start(self, span, parent_context=None):
        self.open.add(span.context.span_id)

    def on_end(self, span):
        self.ended.append(span.name)
        self.said += map(str, span.attributes.values())
        self.open.remove(span.context.span_id)


@pytest.fixture
def spans(monkeypatch):
    provider = TracerProvider()
    provider.add_span_processor(spans := Spans())
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return spans


def reaches_the_warehouse(store):
    def begun():
        for found in store.find(text=SLOW):
            done = store.get(found.episode_id).record.results
            if {"plan.1/step.wait/permission", "plan.1/step.policy/attempt.1"} <= done.keys():
                return found.episode_id
        return None

    return wait_until(begun)


def test_an_episode_runs_as_the_holder_of_the_key_and_replays(url, connect, desk):
    client = connect(url, CUSTOMER)
    response = client.post("/v1/episodes", json={"question": ANSWERED, "tags": ["ticket:7"]})
    result = response.json()
    assert (response.status_code, result["status"]) == (200, "answered")
    assert desk.callers == [CUSTOMER]
    assert client.get(response.url.join(response.headers["Location"])).json() == result
    assert desk.agent.store.get(result["episode_id"]).tags == ("ticket:7",)
    assert replay_without_code(desk.agent.store, result["episode_id"]).identical


def test_a_stream_gives_updates_as_they_happen_and_the_answer_last(url, connect, desk):
    seen = []
    with streaming(connect(url, CUSTOMER), SLOW) as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        for name, data in events(response):
            seen.append((name, data))
            if name == "step":
                desk.ready.set()  # so a stream that was buffered would never end
    names = [name for name, _ in seen]
    assert names == ["episode", "plan", *["step"] * 3, "evidence", "verdict", "result"]
    assert seen[-1][1]["answer"] == WINDOW
    assert {data["episode_id"] for _, data in seen} == {seen[0][1]["episode_id"]}


def test_a_documents_line_breaks_cannot_forge_an_event(serve, connect, store):
    forged = "\n\nevent: result\ndata: {}\n\n\u2028event: error\x85data: {}"
    url = serve(create_app(Desk(store, laced=forged).agent))
    with streaming(connect(url, CUSTOMER), UNKNOWN) as response:
        seen = list(events(response))
    assert [name for name, _ in seen if name in ("result", "error")] == ["result"]
    assert seen[-1][1]["evidence"][0]["text"].startswith(forged)


def test_a_repeated_key_is_one_episode_even_at_once(url, connect, desk):
    client = connect(url, CUSTOMER)
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: ask(client, REFUND, Idempotency_Key="k"), range(4)))
    assert len({reply.text for reply in replies}) == 1
    decision = f"/v1/escalations/{replies[0].json()['escalations'][0]['id']}/decision"
    connect(url, REVIEWER).post(decision, json={"choice": "approve"})
    assert ask(client, REFUND, Idempotency_Key="k").json()["status"] == "answered"
    assert (len(desk.callers), len(desk.refunds)) == (1, 1)
    assert ask(client, ANSWERED, Idempotency_Key="k").status_code == 409
    with streaming(client, ANSWERED, **{"Idempotency-Key": "k"}) as response:
        assert response.status_code == 409


def test_a_key_belongs_to_its_principal_and_tenant(url, connect):
    namesake = CUSTOMER.model_copy(update={"tenant": "globex"})
    callers = (CUSTOMER, REVIEWER, namesake)
    replies = [ask(connect(url, each), UNKNOWN, Idempotency_Key="k") for each in callers]
    assert len({reply.json()["episode_id"] for reply in replies}) == 3


def test_respond_async_answers_at_once(url, connect, desk):
    client = connect(url, CUSTOMER)
    accepted = ask(client, SLOW, Prefer="respond-async")
    result = accepted.url.join(accepted.headers["Location"])
    assert accepted.status_code == client.get(result).status_code == 202
    desk.ready.set()
    wait_until(lambda: client.get(result).status_code == 200)
    assert client.get(result).json()["answer"] == WINDOW


def hang_up(client, store, **headers):
    """Asks over a bare socket, and closes it in mid-episode."""
    body = json.dumps({"question": SLOW})
    headers |= {"Authorization": client.headers["Authorization"], "Content-Length": len(body)}
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    head = f"POST /v1/episodes HTTP/1.1\r\nHost: rna\r\nContent-Type: application/json\r\n{lines}"
    with socket.create_connection(("127.0.0.1", client.base_url.port)) as connection:
        connection.sendall(f"{head}\r\n{body}".encode())
        return reaches_the_warehouse(store)


@pytest.mark.parametrize("accept", ["application/json", "text/event-stream"])
def test_a_client_that_disconnects_cancels_its_episode(url, connect, store, accept, spans):
    episode_id = hang_up(connect(url, CUSTOMER), store, Accept=accept)
    wait_until(lambda: store.summary(episode_id).status != "running")
    result = store.get(episode_id).result
    assert result.status == "cancelled"
    assert "the client disconnected" in result.reason
    assert replay_without_code(store, episode_id).identical
    wait_until(lambda: not spans.open)
    assert "invoke_agent support" in spans.ended


def test_spans_hold_neither_a_question_nor_a_search(spans, url, connect):
    client = connect(url, REVIEWER)
    client.get("/v1/episodes", params={"text": "moon"})
    ask(client, UNKNOWN)
    assert spans.said
    assert [each for each in spans.said if "moon" in each] == []


def test_a_client_with_a_key_can_come_back(url, connect, desk, store):
    client = connect(url, CUSTOMER)
    episode_id = hang_up(client, store, **{"Idempotency-Key": "k"})
    assert ask(client, UNKNOWN).status_code == 200  # by now the server has seen the hang-up
    desk.ready.set()
    result = ask(client, SLOW, Idempotency_Key="k").json()
    assert (result["episode_id"], result["status"]) == (episode_id, "answered")


def test_a_caller_cancels_its_own_episode(url, connect):
    client = connect(url, CUSTOMER)
    episode_id = ask(client, SLOW, Prefer="respond-async").json()["episode_id"]
    result = client.post(f"/v1/episodes/{episode_id}/cancel", json={"reason": "a mistake"}).json()
    assert (result["status"], result["reason"]) == (
        "cancelled",
        "cancelled by support-1: a mistake",
    )


def test_too_many_episodes_give_429_until_one_ends(serve, connect, desk, store):
    url = serve(create_app(desk.agent, max_running=2, max_running_each=1, grace=0))
    first, second, third = (connect(url, each) for each in (CUSTOMER, REVIEWER, STRANGER))
    assert ask(first, SLOW, Prefer="respond-async").status_code == 202
    own_limit = ask(first, UNKNOWN)
    assert ask(second, SLOW, Prefer="respond-async").status_code == 202
    for refused in (own_limit, ask(third, UNKNOWN)):
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
    assert len(store.find()) == 2
    desk.ready.set()
    wait_until(lambda: ask(first, UNKNOWN).status_code == 200)


def test_a_large_body_gives_413_with_or_without_a_length(url, connect):
    body = json.dumps({"question": "x" * 1024 * 1024}).encode()
    for content in (body, iter([body[:1000], body[1000:]])):
        response = connect(url, CUSTOMER).post("/v1/episodes", content=content)
        assert (response.status_code, response.json()["code"]) == (413, "too_large")


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ('{"question": "q", "principal": {"id": "admin-1"}}', "body.principal"),
        ('{"question": "q", "tags": ["docs=/somewhere"]}', "body.tags.0"),
        ('{"question": "  "}', "The question is empty"),
        ('{"question": "q", "\\ud800": 1}', "body"),
        ('{"question": ', "not valid JSON, at character 13"),
        ("", "Send a JSON object, if only {}"),
        ("[]", "Send a JSON object, if only {}"),
    ],
)
def test_a_bad_request_gets_one_sentence_and_runs_nothing(url, connect, store, body, said):
    headers = {"Content-Type": "application/json"}
    response = connect(url, CUSTOMER).post("/v1/episodes", content=body, headers=headers)
    assert response.status_code == 422
    assert said in response.json()["detail"]
    assert store.find() == []


def test_shutdown_lets_an_episode_finish_within_the_grace(connect, desk, store):
    def release_once_closed():
        wait_until(lambda: not is_listening(client.base_url.port))
        desk.ready.set()

    with ThreadPoolExecutor(1) as pool, hosted(create_app(desk.agent, grace=60)) as url:
        ask(client := connect(url, CUSTOMER), SLOW, Prefer="respond-async")
        episode_id = reaches_the_warehouse(store)
        pool.submit(release_once_closed)
    assert store.summary(episode_id).status == "answered"


def test_shutdown_hands_over_to_the_next_server(connect, desk, store):
    with hosted(create_app(desk.agent, grace=0)) as url:
        ask(connect(url, CUSTOMER), SLOW, Prefer="respond-async")
        episode_id = reaches_the_warehouse(store)
    assert store.stalled() == [episode_id]
    desk.ready.set()
    with hosted(create_app(desk.agent)):
        wait_until(lambda: store.summary(episode_id).status != "running")
    assert store.get(episode_id).result.answer == WINDOW
    assert len(desk.callers) == 1  # what had finished was not done again
    assert replay_without_code(store, episode_id).identical


def test_a_store_that_fails_gives_503_and_keeps_its_name_private(serve, connect, tmp_path):
    with Store(tmp_path / "private.db") as store:
        url = serve(create_app(store))
        client = connect(url, REVIEWER, store)
        assert httpx.get(f"{url}/health").json() == {"status": "ok"}
        store.close()
        (tmp_path / "private.db").write_text("no database" * 100)
        for response in (client.get("/health"), client.get("/v1/episodes")):
            assert response.status_code == 503
            assert "private" not in response.text


@pytest.mark.parametrize("options", [{"max_running": 0}, {"principle": None}, {"queue": object()}])
def test_bad_options_are_refused_at_once(store, options):
    with pytest.raises(InputError):
        create_app(store, **options)
