from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from rna.episodes.journal.events import from_time
from rna.episodes.storage.schema import episodes, events
from rna.rollout import Rollouts
from rna.server import create_app
from tests.server.desk import ANSWERED, REFUND, UNCERTAIN, UNKNOWN, WINDOW, Desk
from tests.server.hosting import ADMIN, CUSTOMER, REVIEWER, ask
from tests.support.agents import replay_without_code, scripted, step


@pytest.fixture
def client(url, connect):
    return connect(url, REVIEWER)


def decide(client, result, choice, /, **more):
    path = f"/v1/escalations/{result.escalations[0].id}/decision"
    return client.post(path, json={"choice": choice, **more})


def test_episodes_are_found_by_each_filter_and_paged(client, desk, store):
    ids = [desk.agent.run(q, principal=CUSTOMER).episode_id for q in (UNKNOWN, REFUND, UNKNOWN)]

    def found(**params):
        return [
            e["episode_id"] for e in client.get("/v1/episodes", params=params).json()["episodes"]
        ]

    at = f"{store.summary(ids[1]).started.astimezone(ZoneInfo('Asia/Tokyo')):%F %R}"
    assert ids[1] in found(at=at, tz="Asia/Tokyo")
    assert found(at=at) == [ids[1]]  # nine hours on, only the refund still waits
    assert (
        found(at=at, tz="Pacific/Kiritimati")
        == found(until="1h")
        == found(principal="nobody")
        == []
    )
    assert found(tool="refund") == found(status="escalated") == found(text="BROKEN") == [ids[1]]
    page = client.get("/v1/episodes", params={"limit": 2}).json()
    assert found(limit=2) + found(after=page["next"]) == found(since="1h") == ids[::-1]
    assert client.get("/v1/episodes", params={"limit": 3}).json()["next"] is None
    for bad in ({"statsu": "failed"}, {"at": "teatime"}, {"tz": "../../x"}, {"tz": "Europe"}):
        assert client.get("/v1/episodes", params=bad).status_code == 422


@pytest.mark.parametrize("time", ["0001-01-01", "9999-12-31 23:59", "36500d", "0s", "\x00"])
def test_the_ends_of_time_are_no_server_error(client, time):
    for path, name in (("episodes", "at"), ("episodes", "until"), ("overview", "since")):
        for zone in ("UTC", "Pacific/Kiritimati"):
            assert client.get(f"/v1/{path}", params={name: time, "tz": zone}).status_code < 500


def test_an_export_replays_and_a_fork_differs_where_it_was_changed(client, desk, store, tmp_path):
    parent = desk.agent.run(ANSWERED, principal=CUSTOMER).episode_id
    (tmp_path / "out.json").write_bytes(client.get(f"/v1/episodes/{parent}/export").content)
    assert replay_without_code(store, tmp_path / "out.json").identical
    changes = {"results": {"parcel": "It was lost."}}
    fork = client.post(f"/v1/episodes/{parent}/forks", json=changes).json()
    assert fork["status"] == "inconclusive"
    diff = client.get(f"/v1/episodes/{parent}/diff/{fork['episode_id']}").json()
    steps = [change["address"] for change in diff if "/step." in change["address"]]
    assert steps == ["plan.1/step.parcel/attempt.1"]


def test_replay_on_current_code_shows_what_changed(serve, connect, desk, store):
    path = f"/v1/episodes/{desk.agent.run(ANSWERED, principal=CUSTOMER).episode_id}/replay"
    client = connect(serve(create_app(Desk(store, instructions="Be brief.").agent)), REVIEWER)
    assert client.post(path, json={}).json()["identical"]
    assert client.post(path, json={"code": "current"}).json()["divergence"]["seam"] == "planner"


def test_an_erased_or_edited_record_is_not_shown(url, connect, desk, store):
    edited, erased = (desk.agent.run(UNKNOWN).episode_id for _ in range(2))
    store.erase(erased)
    with store._database.write() as connection:
        connection.execute(events.update().where(events.c.episode == 1), {"payload": "{}"})
    client = connect(url, ADMIN)
    codes = [client.get(f"/v1/episodes/{id}").json()["code"] for id in (edited, erased)]
    assert codes == ["tampered", "erased"]


def test_an_edit_runs_the_edited_call_once(client, desk, store):
    result = desk.agent.run(REFUND, principal=CUSTOMER)
    case = client.get(f"/v1/escalations/{result.escalations[0].id}").json()
    assert case["escalation"]["args"] == {"order_id": "A-1042", "amount": 129.5}
    assert (case["question"], case["tool"]["effect"], len(case["evidence"])) == (REFUND, "write", 4)
    assert decide(client, result, "edit", answer="no such edit").status_code == 422
    assert decide(client, result, "edit", args={"amount": 50}, result=None).is_success
    assert store.summary(result.episode_id).status == "answered"
    assert decide(client, result, "approve").status_code == 409
    assert desk.refunds == [("A-1042", 50)]
    assert store.escalation(result.escalations[0].id).decision.by == "reviewer-1"


def test_a_sub_agents_draft_comes_with_the_sub_agents_evidence(client, desk, store):
    front = scripted(store, [step("ask", "support", question=UNCERTAIN)], [desk.agent.as_tool()])
    escalation = front.run("Help", principal=CUSTOMER).escalations[0]
    case = client.get(f"/v1/escalations/{escalation.id}").json()
    cited = escalation.draft.claims[0].citations[0]
    text = next(each["text"] for each in case["evidence"] if each["id"] == cited.evidence)
    assert (case["question"], text[cited.start : cited.end]) == (UNCERTAIN, WINDOW)


def test_a_server_with_no_agent_replays_and_stores_decisions(serve, connect, desk, store):
    refund, unsure = (desk.agent.run(q, principal=CUSTOMER) for q in (REFUND, UNCERTAIN))
    client, path = connect(serve(create_app(store)), REVIEWER), f"/v1/episodes/{refund.episode_id}"
    assert client.post(f"{path}/replay", json={}).json()["identical"]
    assert client.post(f"{path}/replay", json={"code": "current"}).status_code == 409
    assert client.post(f"{path}/forks", json={}).status_code == 409
    assert "--app" in ask(client, ANSWERED).json()["detail"]
    assert decide(client, unsure, "edit", answer="It is the same.").json()["status"] == "answered"
    assert decide(client, refund, "approve").status_code == 202
    assert client.get(f"{path}/result").status_code == 202
    assert (desk.refunds, store.stalled()) == ([], [refund.episode_id])
    assert desk.agent.resume(refund.episode_id).status == "answered"
    assert len(desk.refunds) == 1


def test_labels_on_the_audit_sample_give_the_error_rate(client, desk):
    for correct in (True, False):
        desk.agent.run(ANSWERED, principal=CUSTOMER)
        (drawn,) = client.get("/v1/audit").json()
        client.post(f"/v1/audit/{drawn['episode_id']}", json={"correct": correct})
    assert (
        client.post(f"/v1/audit/{drawn['episode_id']}", json={"correct": True}).status_code == 409
    )
    audit = client.get("/v1/overview").json()["audit"]
    assert (audit["reviewed"], audit["rate"]) == (2, 0.5)


def test_the_overview_adds_up_by_the_zones_days(serve, connect, any_store):
    agent, zone = Desk(any_store).agent, ZoneInfo("Asia/Kolkata")
    results = [agent.run(q, principal=CUSTOMER) for q in (UNKNOWN, UNKNOWN, UNKNOWN, REFUND)]
    midnight = datetime.now(zone).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(2)
    timings = [(-1, 7), (0, 1), (60, 3), (60, 3600)]  # seconds from midnight, and seconds taken
    with any_store._database.write() as connection:
        for result, (start, took) in zip(results, timings, strict=True):
            started = from_time(midnight.astimezone(UTC)) + start * 10**6
            mine = episodes.update().where(episodes.c.id == result.episode_id)
            connection.execute(mine, {"started": started, "ended": started + took * 10**6})
    client = connect(serve(create_app(any_store)), REVIEWER, any_store)
    trends = client.get("/v1/overview", params={"since": "30d", "tz": zone.key}).json()["trends"]
    before, after = (period for period in trends["periods"] if period["outcomes"])
    assert datetime.fromisoformat(after["start"]) == midnight
    assert (before["outcomes"], before["p50_ms"]) == ({"inconclusive": 1}, 7000)
    assert after["outcomes"] == {"inconclusive": 2, "escalated": 1}
    assert (after["p50_ms"], after["p95_ms"], trends["total"]["p50_ms"]) == (1000, 3000, 3000)
    assert Decimal(trends["total"]["usd"]) == sum(result.cost.usd for result in results)


def test_each_endpoints_rollout_is_reported(url, connect, store):
    Rollouts(store).set("/answer", "canary", percent=20)
    (report,) = connect(url, ADMIN).get("/v1/rollouts").json()
    assert (report["setting"]["stage"], report["setting"]["percent"]) == ("canary", 20)
    assert report["recommendation"]["action"] == "not enough data"
