from datetime import timedelta

import httpx
import pytest
from fastapi import Cookie, FastAPI, HTTPException

from rna import Principal, Store
from rna.episodes.storage.schema import keys
from rna.server import Keys, create_app, create_router
from tests.server.desk import ANSWERED, REFUND, UNKNOWN
from tests.server.hosting import ADMIN, CUSTOMER, EVERYTHING, REVIEWER, STRANGER, ask
from tests.support.agents import scripted, step

RUN, READ, DECIDE = "episodes:run", "episodes:read", "escalations:decide"
# Every route: a body that it takes, and the scopes of which a caller needs one.
ROUTES = {
    "POST /v1/episodes": ({"question": UNKNOWN}, {RUN}),
    "POST /v1/turns": ({"message": UNKNOWN}, {RUN}),
    "POST /v1/chat/completions": ({}, {RUN}),
    "POST /v1/ag-ui": ({}, {RUN}),
    "GET /v1/models": (None, {RUN}),
    "GET /v1/models/{model}": (None, {RUN}),
    "POST /v1/episodes/{episode_id}/feedback": ({"correct": True}, {RUN, DECIDE}),
    "GET /v1/episodes": (None, {READ}),
    "GET /v1/episodes/{episode_id}": (None, {READ}),
    "GET /v1/episodes/{episode_id}/result": (None, {RUN, READ}),
    "GET /v1/episodes/{episode_id}/export": (None, {READ}),
    "GET /v1/episodes/{episode_id}/diff/{other_id}": (None, {READ}),
    "POST /v1/episodes/{episode_id}/replay": ({}, {READ}),
    "POST /v1/episodes/{episode_id}/forks": ({}, set()),  # it needs two
    "POST /v1/episodes/{episode_id}/cancel": ({}, {RUN, DECIDE}),
    "GET /v1/escalations": (None, {READ, DECIDE}),
    "GET /v1/escalations/{escalation_id}": (None, {READ, DECIDE}),
    "POST /v1/escalations/{escalation_id}/decision": ({"choice": "approve"}, {DECIDE}),
    "GET /v1/audit": (None, {READ, DECIDE}),
    "POST /v1/audit/{episode_id}": ({"correct": True}, {DECIDE}),
    "GET /v1/overview": (None, {READ}),
    "GET /v1/rollouts": (None, {READ}),
    "GET /v1/backtests": (None, {READ}),
    "GET /v1/backtests/{name}": (None, {READ}),
    "GET /v1/conversations": (None, {READ}),
    "GET /v1/conversations/{episode_id}": (None, {RUN, READ}),
    "GET /v1/audit/{episode_id}": (None, {READ, DECIDE}),
    "POST /v1/escalations/{escalation_id}/check": ({"choice": "approve"}, {DECIDE}),
    "GET /v1/me": (None, {RUN, READ, DECIDE}),
}


def call(client, route, id="none", other="none"):
    method, path = route.split()
    path = path.format(episode_id=id, escalation_id=id, model=id, name=id, other_id=other)
    return client.request(method, path, json=ROUTES[route][0])


def test_every_route_needs_a_key_and_its_scope(url, connect):
    paths = httpx.get(f"{url}/openapi.json").json()["paths"]
    served = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    assert served == {*ROUTES, "GET /health"}
    with httpx.Client(base_url=url) as nobody:
        assert {call(nobody, route).status_code for route in ROUTES} == {401}
    for scope in (RUN, READ, DECIDE):
        client = connect(url, Principal(id="someone", scopes={scope}))
        allowed = {route for route in ROUTES if call(client, route).status_code != 403}
        assert allowed == {route for route, (_, scopes) in ROUTES.items() if scope in scopes}


def test_another_tenants_episodes_look_like_none(serve, connect, desk, store):
    front = scripted(store, [step("ask", "support", question=REFUND)], [desk.agent.as_tool()])
    url = serve(create_app(front))
    result = front.run("Help", principal=CUSTOMER)
    root, escalation = result.episode_id, result.escalations[0].id
    child = next(e.result for e in store.get(root).timeline() if e.kind == "child")
    stranger, reviewer = connect(url, STRANGER), connect(url, REVIEWER)
    own = ask(stranger, "Help").json()["episode_id"]
    before = store.export(root)
    for route in (route for route in ROUTES if "_id}" in route):
        for id in [escalation] if "escalation" in route else [root, child]:
            hidden, absent = call(stranger, route, id, own), call(stranger, route, "none", own)
            assert hidden.status_code == 404, route
            assert hidden.text.replace(id, "none") == absent.text
    assert stranger.get(f"/v1/episodes/{own}/diff/{child}").status_code == 404
    assert stranger.get("/v1/episodes", params={"after": root}).status_code == 404
    assert stranger.get("/v1/escalations", params={"episode_id": root}).json() == []
    assert store.export(root) == before
    assert desk.refunds == []
    assert reviewer.get(f"/v1/episodes/{child}").json()["question"] == REFUND
    assert call(reviewer, "POST /v1/escalations/{escalation_id}/decision", escalation).is_success
    assert len(desk.refunds) == 1


def test_lists_and_totals_hold_one_tenant(url, connect, desk):
    for question in (ANSWERED, REFUND):
        desk.agent.run(question, principal=CUSTOMER)
    desk.agent.run(UNKNOWN)  # of no tenant

    def counts(principal):
        get = connect(url, principal).get
        overview = get("/v1/overview").json()
        return (
            len(get("/v1/episodes").json()["episodes"]),
            len(get("/v1/escalations").json()),
            len(get("/v1/audit").json()),
            sum(overview["trends"]["total"]["outcomes"].values()),
            overview["trends"]["total"]["usd"] != "0",
            overview["audit"]["pending"],
        )

    assert counts(STRANGER) == (0, 0, 0, 0, False, 0)
    assert counts(REVIEWER) == (2, 1, 1, 2, True, 1)
    assert counts(ADMIN) == (3, 1, 1, 3, True, 1)
    for path in ("episodes", "escalations", "overview", "rollouts"):
        assert connect(url, STRANGER).get(f"/v1/{path}?tenant=acme").status_code == 403


def test_a_caller_that_only_runs_reaches_only_its_own(url, connect):
    episode_id = ask(connect(url, CUSTOMER), REFUND).json()["episode_id"]
    colleague = connect(url, CUSTOMER.model_copy(update={"id": "support-2"}))
    assert colleague.get(f"/v1/episodes/{episode_id}/result").status_code == 404
    assert colleague.post(f"/v1/episodes/{episode_id}/cancel", json={}).status_code == 404


def test_nobody_approves_their_own_request(url, connect, desk):
    client = connect(url, REVIEWER)
    escalation = ask(client, REFUND).json()["escalations"][0]["id"]
    refused = client.post(f"/v1/escalations/{escalation}/decision", json={"choice": "approve"})
    assert (refused.status_code, desk.refunds) == (403, [])
    assert client.get(f"/v1/escalations/{escalation}").json()["own"]


@pytest.mark.parametrize("at", [None, "order", "plan.1/step.order/attempt.1"])
def test_a_fork_does_not_borrow_the_first_callers_scopes(url, connect, desk, store, at):
    parent = desk.agent.run(ANSWERED, principal=CUSTOMER).episode_id
    client = connect(url, Principal(id="auditor-1", scopes={RUN, READ, "more"}))
    fork = client.post(f"/v1/episodes/{parent}/forks", json={"at": at}).json()
    assert desk.callers == [CUSTOMER]
    acted_as = store.get(fork["episode_id"]).principal
    assert acted_as == Principal(id="auditor-1", tenant="acme", scopes={RUN})


def test_a_fork_names_no_model_or_principal_and_never_writes(url, connect, desk):
    parent = desk.agent.run(REFUND, principal=CUSTOMER)
    desk.agent.decide(parent.escalations[0].id, "approve", by=ADMIN)
    client, forks = connect(url, REVIEWER), f"/v1/episodes/{parent.episode_id}/forks"
    for change in ("model", "evaluator", "docs", "principal", "allow_writes", "budget"):
        assert client.post(forks, json={change: "x"}).status_code == 422
    fork = client.post(forks, json={"results": {"order": {"total": 9000}}}).json()
    assert [(a["args"]["amount"], a["status"]) for a in fork["actions"]] == [(9000, "denied")]
    assert desk.refunds == [("A-1042", 129.5)]


def test_an_id_is_never_read_as_a_path(url, connect, desk, store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exported = store.export(desk.agent.run(UNKNOWN, principal=CUSTOMER).episode_id)
    (tmp_path / "theirs.json").write_text(exported)
    for code in ("recorded", "current"):
        response = connect(url, ADMIN).post("/v1/episodes/theirs.json/replay", json={"code": code})
        assert response.status_code == 404
    assert httpx.get(f"{url}/console/..%2Fkeys.py").status_code == 404


def test_keys_are_stored_as_digests_and_can_end(any_store):
    held = Keys(any_store)
    key, brief = held.create(REVIEWER), held.create(CUSTOMER, lifetime=timedelta(0))
    assert held.principal(key) == REVIEWER
    wrong = key[:-1] + ("0" if key[-1] != "0" else "1")
    assert [held.principal(each) for each in (brief, wrong, "", "é\x00")] == [None] * 4
    with any_store._database.read() as connection:
        assert key[-48:] not in repr(connection.execute(keys.select()).all())
    held.revoke(held.list()[0].id)
    assert held.principal(key) is None


def test_with_a_signing_key_the_table_cannot_make_or_widen_a_key(tmp_path):
    path = tmp_path / "signed.db"
    with Store(path, signing_key="a long signing key") as store, Store(path) as intruder:
        key, forged = Keys(store).create(CUSTOMER), Keys(intruder).create(ADMIN)
        assert Keys(store).principal(key) == CUSTOMER
        with intruder._database.write() as connection:
            connection.execute(keys.update(), {"principal": ADMIN.model_dump_json()})
        assert Keys(store).principal(key) is Keys(store).principal(forged) is None


@pytest.fixture
def host(serve, desk):
    def signed_in(user: str | None = Cookie(None)):
        if user == "banned":
            raise HTTPException(418, "the host's own refusal")
        return user and Principal(id=user, tenant="acme", scopes=EVERYTHING)

    app = FastAPI()
    app.include_router(create_router(desk.agent, principal=signed_in), prefix="/agent")
    with httpx.Client(base_url=serve(app) + "/agent") as client:
        yield client


def test_a_host_mounts_the_router_with_its_own_authentication(host, desk):
    assert ask(host, REFUND).status_code == 401
    assert ask(host, REFUND, Cookie="user=banned").status_code == 418
    assert ask(host, REFUND, Cookie="user=support-9").json()["status"] == "escalated"
    assert desk.callers[0].id == "support-9"
    assert host.post("/v1/episodes", content=b" " * (2**20 + 1)).status_code == 413
    assert host.get("/console", follow_redirects=True).url.path == "/agent/console/"


def test_a_cookie_decides_nothing_from_another_site(host, desk):
    escalation = desk.agent.run(REFUND, principal=CUSTOMER).escalations[0].id

    def approve(headers):
        headers = {"Cookie": "user=reviewer-1", "Content-Type": "application/json", **headers}
        path = f"/v1/escalations/{escalation}/decision"
        return host.post(path, content='{"choice": "approve"}', headers=headers).status_code

    assert approve({"Sec-Fetch-Site": "cross-site"}) == 403
    assert approve({"Sec-Fetch-Site": "same-site", "Authorization": "Basic dTpw"}) == 403
    assert approve({"Origin": "https://elsewhere.example"}) == approve({"Origin": "null"}) == 403
    assert approve({"Content-Type": "text/plain"}) == 422  # all that a form can send
    assert desk.refunds == []
    assert approve({"Origin": f"http://{host.base_url.netloc.decode()}"}) == 200
    assert len(desk.refunds) == 1
