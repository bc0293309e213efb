"""Checking a decision before it is made, and what the API says came of it."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from rna import Limits, Principal, Store
from rna.episodes.storage.schema import escalations
from rna.server import create_app
from tests.server.hosting import ADMIN, CUSTOMER, REVIEWER, STRANGER
from tests.server.payments import ORDER, Payments, two_desks
from tests.support.agents import assert_replays_both_ways
from tests.support.servers import wait_until


@pytest.fixture
def payments(store):
    return Payments(store)


def send(client, asked, route, choice="edit", **body):
    return client.post(f"/v1/escalations/{asked.id}/{route}", json={"choice": choice, **body})


def effect(client, asked):
    return client.get(f"/v1/escalations/{asked.id}").json()["effect"]


def test_a_check_stores_nothing_and_agrees_with_what_the_decision_then_does(
    serve, connect, payments, store
):
    client = connect(serve(create_app(payments.agent)), REVIEWER)
    for args, verdict, state in [
        ({"amount": 1295}, "denied", "denied"),
        ({"amount": "99,50"}, "invalid", "asked_again"),
        ({"amount": True}, "invalid", "asked_again"),
        ({"method": "cash"}, "invalid", "asked_again"),
        ({"amuont": 5}, "invalid", "asked_again"),
        ({"amount": "99.50"}, "accepted", "succeeded"),
    ]:
        asked = payments.ask()
        before = store.export(asked.episode_id)
        check = send(client, asked, "check", args=args).json()
        assert check["verdict"] == verdict
        assert check["problems"].keys() == (args.keys() if verdict == "invalid" else set())
        assert (store.export(asked.episode_id), effect(client, asked)) == (before, None)
        assert payments.paid == []
        send(client, asked, "decision", args=args)
        assert effect(client, asked)["state"] == state
    assert check["args"]["amount"] == effect(client, asked)["args"]["amount"] == 99.5
    assert [each[1] for each in payments.paid] == [99.5]


def test_a_check_is_refused_to_whoever_the_decision_would_be(serve, connect, payments):
    url, asked = serve(create_app(payments.agent)), payments.ask()
    requester = CUSTOMER.model_copy(update={"scopes": REVIEWER.scopes})
    reader = Principal(id="auditor", scopes={"episodes:read"})
    for principal, status in ((CUSTOMER, 403), (requester, 403), (reader, 403), (STRANGER, 404)):
        assert send(connect(url, principal), asked, "check", "approve").status_code == status
    client = connect(url, REVIEWER)
    assert send(client, asked, "check", answer="No.").json()["verdict"] == "invalid"
    send(client, asked, "decision", "reject")
    assert send(client, asked, "check", "approve").status_code == 409
    assert effect(client, asked)["state"] == "rejected"


def test_a_server_without_the_code_says_that_it_cannot_tell(serve, connect, payments, store):
    client, asked = connect(serve(create_app(store)), REVIEWER), payments.ask()
    assert send(client, asked, "check", args={"amount": 1295}).json()["verdict"] == "unknown"
    assert send(client, asked, "decision", "approve").status_code == 202
    assert effect(client, asked)["state"] == "stored"
    payments.agent.resume(asked.episode_id)
    assert effect(client, asked)["result"] == "Refunded 129.5 for A-1042."


def test_a_sub_agents_own_policy_checks_its_step(serve, connect, payments):
    front = two_desks(payments)
    north, south = front.run("Refund both.", principal=CUSTOMER).escalations
    client = connect(serve(create_app(front)), REVIEWER)
    assert send(client, north, "check", args={"amount": 1295}).json()["verdict"] == "denied"
    same = send(client, north, "check", args=south.args).json()
    assert (same["verdict"], "another step" in same["reason"]) == ("denied", True)
    send(client, north, "decision", args=south.args)
    assert (effect(client, north)["state"], effect(client, south)) == ("denied", None)


def test_the_command_line_checks_an_edit_first(payments, store, rna_command, monkeypatch):
    monkeypatch.setattr("tests.server.payments.agent", payments.agent, raising=False)
    asked = payments.ask()
    edit = ("escalations", "decide", asked.id, "edit", "--app", "tests.server.payments:agent")
    for amount, verdict in ((1295, "denied"), ("99,50", "invalid")):
        refused = rna_command(*edit, "--args", json.dumps({"amount": amount}))
        assert refused.returncode != 0
        assert f"The edit is {verdict}" in refused.stderr
        assert store.escalation(asked.id).state == "pending"
    assert rna_command(*edit, "--args", '{"amount": 100}').returncode == 0
    assert [each[1] for each in payments.paid] == [100]


def test_true_is_not_an_amount_except_in_an_episode_from_before_that_rule(payments, monkeypatch):
    agent = payments.refunding({**ORDER, "amount": True})
    assert "must be a number" in agent.run("Refund.", principal=CUSTOMER).reason
    with monkeypatch.context() as older:
        older.setattr("rna.runtime.submission.PATCHES", ())
        waiting = agent.run("Refund.", principal=CUSTOMER)
    assert_replays_both_ways(agent, agent.decide(waiting.escalations[0].id, "approve", by=ADMIN))
    assert [each[1] for each in payments.paid] == [1.0]


def test_what_is_shown_of_an_escalation_comes_from_the_record(serve, connect, payments, store):
    client = connect(serve(create_app(payments.agent)), REVIEWER)
    forged, disguised, rewritten = (payments.ask() for _ in range(3))
    send(client, rewritten, "decision", "reject")
    approval = json.dumps({"choice": "approve", "by": "ceo", "at": "2026-01-01T00:00:00Z"})
    with store._database.write() as connection:
        for asked, values in [
            (forged, {"state": "decided", "decision": approval}),
            (disguised, {"body": sa.func.replace(escalations.c.body, "129.5", "1.5")}),
            (rewritten, {"decision": approval}),
        ]:
            connection.execute(escalations.update().filter_by(id=asked.id).values(values))
    shown = [client.get(f"/v1/escalations/{e.id}").json() for e in (forged, disguised, rewritten)]
    assert [each.get("code") for each in shown[:2]] == ["tampered", "tampered"]
    assert shown[2]["escalation"]["decision"]["by"] == REVIEWER.id


def test_an_expired_escalation_does_not_wait(serve, connect, store):
    payments = Payments(store, limits=Limits(decision_seconds=0.2))
    client, asked = connect(serve(create_app(store)), REVIEWER), payments.ask()
    Payments(store).ask()
    wait_until(lambda: effect(client, asked))
    assert effect(client, asked)["state"] == "expired"
    assert client.get(f"/v1/episodes/{asked.episode_id}").json()["waiting"] == []
    total = client.get("/v1/overview").json()["trends"]["total"]
    assert (total["outcomes"], total["waiting"]) == ({"escalated": 2}, 1)


def test_two_servers_on_postgresql_take_one_of_two_decisions(serve, connect, postgres):
    url = postgres.new_database()
    with Store(url) as one, Store(url) as other, ThreadPoolExecutor(2) as pool:
        desks = [Payments(one), Payments(other)]
        clients = [
            connect(serve(create_app(desk.agent)), principal, desk.store)
            for desk, principal in zip(desks, (REVIEWER, ADMIN), strict=True)
        ]
        for done in range(1, 6):
            asked = desks[0].ask()
            assert (
                send(clients[1], asked, "check", args={"amount": 5}).json()["args"]["amount"] == 5
            )
            racing = [
                pool.submit(send, client, asked, "decision", args={"amount": amount})
                for client, amount in zip(clients, (10, 20), strict=True)
            ]
            statuses = [each.result().status_code for each in racing]
            assert sorted(statuses) == [200, 409]
            winner = (10, 20)[statuses.index(200)]
            for client in clients:
                assert effect(client, asked)["result"] == f"Refunded {winner}.0 for A-1042."
            assert len(desks[0].paid + desks[1].paid) == done
