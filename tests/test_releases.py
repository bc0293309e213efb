"""What each release stored opens, replays and resumes. The fixtures are never written again."""

import shutil
import sqlite3
import tomllib
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest

from rna import Agent, ChatPlanner, ChatReasoner, Knowledge, Store
from rna.episodes.audit import Audit
from rna.errors import ChangedError, IntegrityError
from rna.evals import Run
from rna.evaluator import Calibration
from rna.memory import Conversations
from rna.testing import assert_replays
from tests.fixtures import conversations
from tests.fixtures.agent import ANSWER, BOSS, CLERK, DELEGATE, KEY, REFUND, SEARCH, Killed, build
from tests.support.agents import replay_without_code

RELEASES = sorted(path.parent for path in (Path(__file__).parent / "fixtures").glob("*/store.sql"))
CONVERSATIONS = sorted((Path(__file__).parent / "fixtures").glob("*/conversations.sql"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request, monkeypatch):
    # Their escalations would one day expire, so the inbox's clock stands at the first release.
    monkeypatch.setattr("rna.episodes.driver.inbox.now", lambda: 1_798_243_200 * 10**6)
    return request.param


def restored(dump, folder):
    with closing(sqlite3.connect(folder / "frozen.db")) as connection:
        connection.executescript(dump.read_text())
    return Store(folder / "frozen.db", signing_key=KEY)


@pytest.fixture
def frozen(release, tmp_path):
    with restored(release / "store.sql", tmp_path) as store:
        yield store


@pytest.fixture(params=CONVERSATIONS, ids=lambda path: path.parent.name)
def frozen_conversations(request, tmp_path):
    with restored(request.param, tmp_path) as store:
        yield store


def test_this_release_is_frozen():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    assert project["version"] in [each.parent.name for each in CONVERSATIONS]


def test_frozen_conversations_open_whole_and_replay(frozen_conversations):
    store = frozen_conversations
    ids = [each.episode_id for each in store.find()]
    assert [store.verify(each).ok for each in ids] == [True] * 4
    assert [replay_without_code(store, each).identical for each in ids] == [True] * 4
    for turn in ("looked", "unconfirmed", "confirmed"):
        assert_replays(conversations.support(store), turn)
    assert [each.episode_id for each in store.find(feedback="right")] == ["looked"]


def test_a_yes_decides_a_frozen_confirmation_and_the_thread_goes_on(frozen_conversations):
    agent = conversations.support(frozen_conversations, [conversations.DONE], cancelled := [])
    done = agent.chat("Yes", principal=conversations.ANN, thread="waits")
    assert (done.episode_id, done.reply, cancelled) == ("unconfirmed", conversations.DONE, ["W-1"])
    history = Conversations(frozen_conversations).history("waits", conversations.ANN)
    assert (history[0].text, history[-1].text) == ("Where is W-1?", conversations.DONE)
    assert_replays(agent, "unconfirmed")


def test_a_frozen_guarded_episode_replays_in_its_graph(frozen_conversations):
    [found] = frozen_conversations.find(agent="guarded")
    [action] = frozen_conversations.get(found.episode_id).result.actions
    assert (action.tool, action.status) == ("cancel_order", "succeeded")
    guard, graph = conversations.guarded(frozen_conversations)
    report = guard.replay(graph, found.episode_id)
    assert report.identical, report.divergence


def test_a_frozen_store_opens_whole_and_replays(frozen):
    found = frozen.find()
    assert [frozen.verify(each.episode_id).ok for each in found] == [True] * 8
    reports = [replay_without_code(frozen, each.episode_id) for each in found if not each.erased]
    assert [report.identical for report in reports] == [True] * 7
    # Only the application's own code is absent. Every built-in seam was rebuilt and run.
    absent = {name for report in reports for name in report.served_whole}
    assert absent <= {"rna.testing.FixedEvaluator", "the policy's rules"}
    assert frozen.get("answered").result.answer == "a team lead"
    assert sum(row.usd for row in frozen.costs()) == Decimal("0.002")
    assert len(Conversations(frozen).history("t", CLERK)) == 4
    assert len(Audit(frozen).pending()) == 2


@pytest.mark.parametrize(
    ("episode_id", "answer", "count"),
    [
        ("waiting", "Refunded 80.00.", 1),
        ("crashed", "Refunded 80.00.", 1),
        ("uncertain", "a team lead", 0),
    ],
)
def test_a_frozen_episode_that_waits_can_finish(frozen, episode_id, answer, count):
    agent = build(frozen, refunds=(refunds := []))
    [asked] = agent.resume(episode_id).escalations
    assert (agent.decide(asked.id, "approve", by=BOSS).answer, len(refunds)) == (answer, count)
    assert replay_without_code(frozen, episode_id).identical


def test_frozen_exports_replay_and_a_waiting_one_finishes_on_either_database(release, store_url):
    with Store(store_url, signing_key=KEY) as store:
        assert replay_without_code(store, release / "answered.json").result.answer == "a team lead"
        store.import_file(release / "waiting.json")
        [asked] = store.escalations()
        assert build(store).decide(asked.id, "approve", by=BOSS).answer == "Refunded 80.00."


@pytest.mark.parametrize("name", ["fact", "two", "none", "conflict", "steps"])
def test_a_frozen_keyless_episode_replays(release, store, name):
    """If this diverges, a built-in seam has changed, and its version must rise."""
    report = replay_without_code(store, release / "keyless" / f"{name}.json")
    assert (report.divergence, report.identical) == (None, True)
    changed = {"rna.KeylessPlanner", "rna.ExtractiveReasoner", "rna.ClaimEvaluator"}
    assert set(report.served_whole) <= (changed if release.name == "0.1.0" else set())


@pytest.mark.parametrize("episode_id", ["answered", "second-turn", "uncertain", "approved"])
def test_a_users_assert_replays_stays_green(frozen, episode_id):
    agent = build(frozen, score=0.5 if episode_id == "uncertain" else 1.0)
    assert assert_replays(agent, episode_id).served_whole == ()


@pytest.mark.models
@pytest.mark.parametrize("name", ["fact", "two", "none", "conflict", "steps"])
def test_a_built_in_tool_that_has_changed_is_served_from_the_record(release, tmp_path, name):
    shutil.unpack_archive(release / "keyless" / "index.zip", tmp_path / "index")
    agent = Agent(tools=[Knowledge(tmp_path / "index").as_tool()])
    report = assert_replays(agent, release / "keyless" / f"{name}.json")
    changed = {"search", "rna.KeylessPlanner"}
    assert (changed <= set(report.served_whole)) == (release.name == "0.1.0")


def upgrade(monkeypatch, seam):
    """As a later release would: the seam has a new version, and makes other calls."""
    monkeypatch.setattr(seam, "version", "99")
    monkeypatch.setitem(seam.__init__.__kwdefaults__, "prompt", "A new prompt.")


@pytest.mark.parametrize("seam", [ChatPlanner, ChatReasoner])
def test_a_built_in_seam_that_has_changed_is_served_and_named(frozen, monkeypatch, seam):
    upgrade(monkeypatch, seam)
    assert assert_replays(build(frozen), "answered").served_whole == (f"rna.{seam.__name__}",)
    assert f"rna.{seam.__name__}" in replay_without_code(frozen, "answered").served_whole
    with pytest.raises(AssertionError, match="diverged"):  # the user's own changes still show
        assert_replays(build(frozen, score=0.1), "answered")


def test_an_episode_that_crashed_inside_a_seam_finishes_after_an_upgrade(store, monkeypatch):
    def dies(*_):
        raise Killed

    with monkeypatch.context() as crash, pytest.raises(Killed):  # noqa: PT012
        crash.setattr("rna.reasoner.chat._draft", dies)  # once the model's reply is recorded
        build(store, [SEARCH, ANSWER]).run("Who approves refunds?", episode_id="cut")
    upgrade(monkeypatch, ChatReasoner)
    agent = build(store, [ANSWER])
    assert agent.resume("cut").answer == "a team lead"
    assert assert_replays(agent, "cut").served_whole == ("rna.ChatReasoner",)


def test_a_built_in_seam_that_cannot_be_rebuilt_is_an_error(frozen, monkeypatch):
    monkeypatch.setattr(ChatPlanner, "restore", lambda settings: settings["renamed"])
    with pytest.raises(IntegrityError, match=r"rna\.ChatPlanner cannot be read"):
        replay_without_code(frozen, "answered")


def test_an_episode_with_a_marker_from_a_later_release_is_not_run(store, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr("rna.runtime.submission.PATCHES", ("not-yet-invented",))
        later.setattr("rna.machine.versions.PATCHES", ("not-yet-invented",))
        waiting = build(store, [DELEGATE, REFUND]).run("Refund.", principal=CLERK)
    assert build(store).replay(waiting.episode_id).playback
    with pytest.raises(ChangedError, match="another version"):
        build(store).decide(waiting.escalations[0].id, "approve", by=BOSS)


@pytest.mark.models
def test_a_frozen_index_is_searched(release, tmp_path):
    shutil.unpack_archive(release / "keyless" / "index.zip", tmp_path / "index")
    [best] = Knowledge(tmp_path / "index", reranker=False).search("a stolen laptop", k=1)
    assert (best.source, "two hours" in best.text) == ("handbook/security.md", True)


def test_a_frozen_calibration_and_run_open(release):
    calibration = Calibration.load(release / "keyless" / "scripted.calibration")
    assert (calibration.labels, calibration.max_error) == (200, 0.1)
    run = Run.load(release / "keyless" / "run.jsonl")
    assert (len(run.rows), run.summary()["correctness"].value) == (5, 1)
