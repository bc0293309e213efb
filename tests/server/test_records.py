"""What the API reports of episodes: edited rows, a reviewer's fork, conversations and periods."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, strategies

from rna import Feedback, Principal, Store, tool
from rna.episodes.journal.divergence import all_differences
from rna.episodes.storage.schema import episodes
from rna.server import create_app
from tests.server.desk import ANSWERED, Desk
from tests.server.hosting import ADMIN, CUSTOMER, REVIEWER, STRANGER
from tests.support import shop as shopping
from tests.support.agents import scripted, step
from tests.support.shop import CANCEL, LOOK, Shop

AUDITOR = Principal(id="auditor-1", scopes={"episodes:run", "episodes:read"})


def edit_row(store, episode_id, **values):
    with store._database.write() as connection:
        connection.execute(episodes.update().filter_by(id=episode_id).values(values))


@pytest.mark.parametrize(
    "edit",
    [
        {"answer": "Never."},
        {"question": "What?"},
        {"status": "failed"},
        {"status": "running"},
        {"usd": "0"},
        {"principal": "someone"},
    ],
    ids=str,
)
def test_an_edited_row_is_reported_and_listed_as_recorded(
    url, connect, desk, store, rna_command, edit
):
    episode_id, client = (
        desk.agent.run(ANSWERED, principal=CUSTOMER).episode_id,
        connect(url, ADMIN),
    )
    honest = client.get("/v1/episodes?verify=true").json()
    edit_row(store, episode_id, **edit)
    listed = client.get("/v1/episodes?verify=true").json()
    assert (listed["episodes"], honest["flaws"]) == (honest["episodes"], {})
    assert listed["flaws"][episode_id]["kind"] == "edited"
    assert client.post(f"/v1/episodes/{episode_id}/replay", json={}).json()["code"] == "tampered"
    replayed = rna_command("replay", episode_id, "--store", store._database.name)
    assert replayed.returncode != 0
    shown = rna_command("episodes", "show", episode_id, "--store", store._database.name)
    assert all("was edited in the database" in each.stderr for each in (replayed, shown))


def test_a_row_that_was_moved_to_another_tenant_shows_it_nothing(url, connect, desk, store):
    episode_id = desk.agent.run(ANSWERED, principal=CUSTOMER, thread="t").episode_id
    edit_row(store, episode_id, tenant=STRANGER.tenant)
    client = connect(url, STRANGER)
    assert client.get(f"/v1/episodes/{episode_id}").status_code == 404
    for path in ("episodes?verify=true", "audit", "conversations", f"conversations/{episode_id}"):
        assert "A-1042" not in client.get(f"/v1/{path}").text


def test_a_reviewers_fork_reuses_reads_and_permissions_through_a_sub_agent(
    serve, connect, desk, store
):
    helper = desk.agent.as_tool(scopes={"orders:read"})
    front = scripted(store, [step("a", "support", question=ANSWERED)], [helper], name="front")
    parent = front.run("Help", principal=CUSTOMER)
    client, forks = (
        connect(serve(create_app(front)), AUDITOR),
        f"/v1/episodes/{parent.episode_id}/forks",
    )
    fork, again = (client.post(forks, json={}, headers={"Idempotency-Key": "k"}) for _ in range(2))
    assert fork.json() == again.json()
    assert (fork.json()["answer"], fork.json()["cost"]["calls"]) == (parent.answer, 0)
    assert front.replay(fork.json()["episode_id"]).identical
    # A call that is made anew needs the scope, which the auditor lacks.
    assert client.post(forks, json={"at": "order"}).json()["answer"] != parent.answer
    assert (desk.callers, len(store.find())) == ([CUSTOMER], 3)


def test_a_reviewers_fork_of_a_streamed_turn_calls_no_model_or_tool(serve, connect, store):
    script = ["Which one?", LOOK, CANCEL, "W-1 is cancelled."]
    shop = Shop(store, script, cancel={"confirm": True}, model=shopping.StreamingModel)
    shop.stream("Cancel my order.")
    shop.stream("W-1")
    _, parent = shop.stream("yes")
    client = connect(serve(create_app(shop.agent)), AUDITOR)
    fork = client.post(f"/v1/episodes/{parent.episode_id}/forks", json={}).json()
    assert (fork["reply"], fork["cost"]["calls"]) == (parent.reply, 0)
    assert (shop.looked_up, shop.cancelled) == (["W-1"], ["W-1"])


def test_the_command_line_says_that_a_replaced_result_was_not_used(store, rna_command, monkeypatch):
    count = tool(lambda n: n + 1, name="count")
    steps = [step("a", "count", n=1), step("b", "count", n={"$ref": "a"})]
    agent = scripted(store, steps, [count])
    monkeypatch.setattr("tests.server.desk.agent", agent, raising=False)
    replaced = ("--result", 'a={"n": 1}', "--result", "b=5", "--app", "tests.server.desk:agent")
    steps[1] = step("b", "count", n={"$ref": "a", "path": ["total"]})
    parent = agent.run("Count").episode_id
    monkeypatch.setattr("tests.server.desk.agent", scripted(store, steps, [count]))
    assert "step.b/attempt.1 was not used" in rna_command("fork", parent, *replaced).stderr


@given(strategies.lists(strategies.integers(), unique=True, min_size=2), strategies.data())
def test_an_item_that_is_added_to_a_list_is_one_difference(numbers, data):
    rows = [{"id": n, "name": f"item {n}"} for n in numbers]
    gone = data.draw(strategies.integers(0, len(rows) - 1))
    (found,) = all_differences(rows[:gone] + rows[gone + 1 :], rows)
    assert (found.path, found.recorded, found.now) == (f"[{gone}]", "(absent)", rows[gone])


def test_conversations_are_listed_by_their_latest_turn_and_by_feedback(serve, connect, any_store):
    shop = Shop(any_store, ["Which one?"] * 5)
    first = shop.say("Cancel it.")
    shop.say("Cancel mine.", principal=CUSTOMER)  # another person's thread of the same name
    nobody = shop.say("Cancel hers.", principal=Principal())
    shop.say("The blue one.")
    shop.say("No thread.", thread=None)
    Feedback(any_store).give(nobody.episode_id, correct=False, by=ADMIN)
    url = serve(create_app(any_store))

    def listed(principal=ADMIN, **query):
        found = connect(url, principal, any_store).get("/v1/conversations", params=query).json()
        return [(each["first"]["question"], each["turns"], each["wrong"]) for each in found]

    everything = [("Cancel it.", 2, 0), ("Cancel hers.", 1, 1), ("Cancel mine.", 1, 0)]
    assert listed() == everything
    assert listed(feedback="wrong") == listed(offset=1, limit=1) == [everything[1]]
    assert (listed(text="BLUE"), listed(REVIEWER)) == ([everything[0]], [everything[2]])
    page = (
        connect(url, ADMIN, any_store).get(f"/v1/conversations/{first.episode_id}?limit=1").json()
    )
    assert (page["earlier"], page["turns"][0]["messages"][0]["text"]) == (1, "The blue one.")


def test_whoever_may_only_run_gets_their_own_messages_and_nothing_behind_them(
    serve, connect, store
):
    script = [LOOK, CANCEL, "It is wrong.", "W-1 is cancelled."]
    shop = Shop(store, script, cancel={"confirm": True, "approval": True})
    user = shopping.CUSTOMER.model_copy(update={"scopes": {"orders", "episodes:run"}})
    asked = shop.say("Cancel W-1.", principal=user)
    shop.agent.decide(shop.say("yes", principal=user).escalations[0].id, "approve", by=ADMIN)
    url, path = serve(create_app(shop.agent)), f"/v1/conversations/{asked.episode_id}"
    own, whole = (connect(url, each).get(path) for each in (user, ADMIN))
    roles = ["user", "assistant", "user", "assistant", "decision", "assistant"]
    assert [each["role"] for each in whole.json()["turns"][0]["messages"]] == roles
    assert len(own.json()["turns"][0]["messages"]) == 5
    for private in ("It is wrong.", ADMIN.id):
        assert (private in own.text, private in whole.text) == (False, True)
    neighbour = connect(url, user.model_copy(update={"id": "bob"}))
    assert (neighbour.get(path).status_code, neighbour.get("/v1/conversations").status_code) == (
        404,
        403,
    )


def test_the_overview_covers_exactly_its_period_in_the_zones_own_days(serve, connect, any_store):
    agent, zone = Desk(any_store, audit=1).agent, ZoneInfo("America/New_York")
    client = connect(serve(create_app(any_store)), ADMIN, any_store)
    for days, correct in ((90.01, False), (89.99, True)):
        episode_id = agent.run(ANSWERED, principal=CUSTOMER).episode_id
        client.post(f"/v1/audit/{episode_id}", json={"correct": correct})
        started = (datetime.now(UTC) - timedelta(days=days)).timestamp()
        edit_row(any_store, episode_id, started=int(started * 10**6))
    found = client.get("/v1/overview?since=90d").json()
    assert found["trends"]["total"]["outcomes"] == {"answered": 1}
    assert found["trends"]["periods"][0]["outcomes"] == {"answered": 1}
    assert (found["audit"]["reviewed"], found["audit"]["rate"]) == (1, 0)
    year = client.get("/v1/overview", params={"since": "52w", "tz": zone.key}).json()["trends"]
    starts = [datetime.fromisoformat(each["start"]).astimezone(zone) for each in year["periods"]]
    assert {f"{each:%a %R}" for each in starts[1:]} == {"Mon 00:00"}


def test_an_unsigned_episode_is_flagged_under_a_signing_key(serve, connect, desk, store):
    episode_id = desk.agent.run(ANSWERED, principal=CUSTOMER).episode_id
    with Store(store._database.name, signing_key="k" * 32) as signed:
        client = connect(serve(create_app(signed)), ADMIN, signed)
        assert client.get(f"/v1/episodes/{episode_id}").json()["flaw"]["kind"] == "unsigned"
        assert client.get("/v1/episodes?verify=true").json()["flaws"].keys() == {episode_id}
