import base64
import json
import re
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import standardwebhooks

from rna import Secret, tool
from rna.errors import InputError, NotAllowedError
from rna.notify import Webhook, route, verify
from tests.support.agents import CLERK, scripted, step
from tests.support.web import Site

KEY = "whsec_" + base64.b64encode(b"a key of twenty-four byt").decode()
SECRET, OTHER = Secret("HOOK"), Secret("OTHER_HOOK")


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setenv("HOOK", KEY)
    monkeypatch.setenv("OTHER_HOOK", "another key, which is plain text")
    with Site() as site:
        site.pages["/"] = 204, {}, ""
        yield site


def ask(store, notify, owner=None, score=1.0):
    @tool(effect="write", scopes={"pay"}, approval=score == 1, owner=owner)
    def pay(to: str) -> str:
        return "paid"

    agent = scripted(store, [step("pay", "pay", to="Zoë\r\n")], [pay], notify=notify, score=score)
    return agent.run("Pay?", principal=CLERK).escalations[0]


def test_a_receiver_gets_the_escalation_and_the_reference_library_accepts_it(store, site):
    escalation = ask(store, Webhook(site.url, SECRET))
    (request,) = site.requests
    assert verify(request.body, request.headers, SECRET) == escalation
    event = standardwebhooks.Webhook(KEY).verify(request.body, dict(request.headers))
    assert (event["type"], event["data"]["args"]) == ("escalation.created", {"to": "Zoë\r\n"})


def test_what_was_altered_or_signed_with_another_key_is_refused(store, site):
    ask(store, Webhook(site.url, SECRET))
    body, headers = site.requests[0].body, dict(site.requests[0].headers)
    later = str(int(headers["webhook-timestamp"]) + 1)
    for altered in (
        (body.replace(b"pay", b"pax"), headers, SECRET),
        (body, headers | {"webhook-id": "another"}, SECRET),
        (body, headers | {"webhook-timestamp": later}, SECRET),
        (body, headers | {"webhook-signature": "v1,é"}, SECRET),
        (body, {}, SECRET),
        (body, headers, OTHER),
    ):
        with pytest.raises(NotAllowedError, match="does not match"):
            verify(*altered)


def test_an_old_delivery_is_refused_and_a_newer_senders_fields_are_not(store, site):
    escalation = ask(store, None)
    body = json.dumps({"data": escalation.model_dump(mode="json") | {"priority": 1}})
    then = datetime.now(UTC) - timedelta(minutes=10)
    headers = {
        "Webhook-Id": escalation.id,
        "Webhook-Timestamp": str(int(then.timestamp())),
        "Webhook-Signature": standardwebhooks.Webhook(KEY).sign(escalation.id, then, body),
    }
    with pytest.raises(NotAllowedError, match="within 300 s"):
        verify(body.encode(), headers, SECRET)
    assert verify(body.encode(), headers, SECRET, tolerance=3600) == escalation


def test_a_key_can_be_rotated_on_either_side(store, site):
    ask(store, Webhook(site.url, [SECRET, OTHER]))
    ask(store, Webhook(site.url, OTHER))
    both, one = site.requests
    assert verify(both.body, both.headers, SECRET) == verify(both.body, both.headers, OTHER)
    assert verify(one.body, one.headers, [SECRET, OTHER])


def test_a_delivery_is_tried_again_under_the_same_id_and_follows_no_redirect(store, site):
    replies = iter([(307, {"location": "/elsewhere"}, ""), (200, {}, "")])
    site.pages["/"] = lambda _: next(replies)
    escalation = ask(store, Webhook(site.url, SECRET))
    sent = [(each.path, each.headers["webhook-id"]) for each in site.requests]
    assert sent == [("/", escalation.id)] * 2


def test_an_escalation_goes_by_kind_then_by_owner_then_to_the_default(store):
    told = []

    async def finance(escalation):
        told.append("finance")

    by_owner = {"owners": {"finance": finance}}
    notify = route(lambda _: told.append("desk"), **by_owner)
    ask(store, notify, owner="finance")
    ask(store, notify, owner="legal")
    ask(store, notify, owner="finance", score=0.5)
    kinds = {"approval": lambda _: told.append("approvers")}
    ask(store, route(print, kinds=kinds, **by_owner), owner="finance")
    assert told == ["finance", "desk", "desk", "approvers"]


def test_a_mistake_is_refused_before_anything_escalates(site, monkeypatch):
    monkeypatch.setenv("SHORT", "x7-q9-z3")
    for make, problem in (
        (lambda: Webhook("hooks.test/rna", SECRET), "URL cannot be read"),
        (lambda: Webhook(site.url, KEY), "named, not written out"),
        (lambda: Webhook(None, Secret("SHORT")), "URL cannot be read"),
        (lambda: Webhook(site.url, []), "named, not written out"),
        (lambda: Webhook(site.url, Secret("UNSET")), "is not set"),
        (lambda: Webhook(site.url, Secret("SHORT")), "16 bytes or more"),
        (lambda: route(print, kinds={"aproval": print}), "no kind of escalation"),
        (lambda: route(print, owners={"finance": site.url}), "a function or a Webhook"),
    ):
        with pytest.raises(InputError, match=problem):
            make()


def test_the_secret_that_the_docs_make_is_accepted_by_standardwebhooks(store, site, monkeypatch):
    page = (Path(__file__).parents[1] / "docs" / "notifications.md").read_text()
    [recipe] = re.findall(r"^export HOOK_SECRET=(.*)$", page, re.MULTILINE)
    key = subprocess.check_output(["sh", "-c", f"printf %s {recipe}"], text=True)
    monkeypatch.setenv("HOOK", key)
    ask(store, Webhook(site.url, SECRET))
    [request] = site.requests
    assert standardwebhooks.Webhook(key).verify(request.body, dict(request.headers))
