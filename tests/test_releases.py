"""What each release stored opens, replays and resumes. The fixtures are never written again."""

import shutil
import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest

from rna import Knowledge, Store
from rna.episodes.audit import Audit
from rna.evals import Run
from rna.evaluator import Calibration
from rna.memory import Conversations
from tests.fixtures.agent import BOSS, CLERK, KEY, build
from tests.support.agents import replay_without_code

RELEASES = sorted(path.parent for path in (Path(__file__).parent / "fixtures").glob("*/store.sql"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request, monkeypatch):
    # Their escalations would one day expire, so the inbox's clock stands at the first release.
    monkeypatch.setattr("rna.episodes.inbox.now", lambda: 1_798_243_200 * 10**6)
    return request.param


@pytest.fixture
def frozen(release, tmp_path):
    with closing(sqlite3.connect(tmp_path / "frozen.db")) as connection:
        connection.executescript((release / "store.sql").read_text())
    with Store(tmp_path / "frozen.db", signing_key=KEY) as store:
        yield store


def test_there_is_a_frozen_release():
    assert RELEASES


def test_a_frozen_store_opens_whole_and_replays(frozen):
    found = frozen.find()
    assert [frozen.verify(each.episode_id).ok for each in found] == [True] * 8
    assert [
        replay_without_code(frozen, each.episode_id).identical for each in found if not each.erased
    ] == [True] * 7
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
