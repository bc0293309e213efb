import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from rna import Principal, Store, tool
from rna.episodes.driver import writer
from rna.episodes.journal.events import from_time
from rna.episodes.storage.schema import VERSION_TABLE, metadata
from rna.errors import InputError, NotFoundError, StoreError
from rna.text.times import moment
from tests.support.agents import BOSS, CLERK, scripted, step

look = tool(lambda: "Größe 100%", name="look", cost="0.25")


def test_the_migrations_make_exactly_the_schema_that_the_code_uses(any_store):
    with any_store._database.read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []


def test_it_shares_a_database_with_an_application_that_uses_alembic(any_store):
    with any_store._database.engine.begin() as connection:
        connection.execute(sa.text("CREATE TABLE alembic_version (version_num TEXT)"))
        connection.execute(sa.text("INSERT INTO alembic_version VALUES ('theirs')"))
    assert scripted(any_store, [step("a", "look")], [look]).run("go").status == "answered"
    with any_store._database.read() as connection:
        assert connection.scalar(sa.text("SELECT version_num FROM alembic_version")) == "theirs"
        tables = sa.inspect(connection).get_table_names()
    assert [name for name in tables if not name.startswith("rna_")] == ["alembic_version"]


def test_sqlite_is_safe_against_power_loss(store):
    with store._database.read() as connection:
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2


def test_a_store_from_a_newer_release_is_refused_untouched(store_url):
    with Store(store_url) as store, store._database.engine.begin() as connection:
        connection.execute(sa.text("CREATE TABLE rna_version (version_num TEXT)"))
        connection.execute(sa.text("INSERT INTO rna_version VALUES ('9999')"))
    with Store(store_url) as store:
        with pytest.raises(StoreError, match="newer rna"):
            store.find()
        assert sa.inspect(store._database.engine).get_table_names() == ["rna_version"]


def test_several_processes_may_upgrade_at_once(store_url):
    command = [sys.executable, "-m", "rna", "db", "upgrade", "--store", store_url]
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(4)]
    assert [each.wait() for each in processes] == [0] * 4


WRITER = """
import sys
from rna import tool
from tests.support.agents import scripted, step
steps = [step(f"s{n}", "t") for n in range(5)]
agent = scripted(sys.argv[1], steps, [tool(lambda: 1, name="t", cost="0.1")])
assert all(agent.run("go").status == "answered" for _ in range(15))
"""


def test_four_processes_write_to_one_sqlite_store_while_one_reads(store):
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, store._database.name]) for _ in range(4)
    ]
    while any(each.poll() is None for each in writers):
        assert all(store.verify(each.episode_id).ok for each in store.find(limit=2))
        time.sleep(0.05)
    assert [each.returncode for each in writers] == [0] * 4
    assert [store.verify(each.episode_id).ok for each in store.scan(status="answered")] == [
        True
    ] * 60


def test_a_file_that_is_no_database_and_an_unknown_episode_are_named(tmp_path, store):
    (tmp_path / "notes.txt").write_text("not a database " * 100)
    with pytest.raises(StoreError, match=r"notes\.txt failed: file is not a database\. Check its"):
        Store(tmp_path / "notes.txt").find()
    with pytest.raises(NotFoundError, match="rna episodes list"):
        store.get("nothing\x00")
    with pytest.raises(InputError, match="SQLite or PostgreSQL"):
        Store("mysql://db/x")


def test_a_store_in_memory_works_across_threads():
    agent = scripted("sqlite://", [step("a", "look")], [look])
    assert [each.status for each in agent.batch(["a", "b", "c"])] == ["answered"] * 3


def test_episodes_are_found_by_each_filter_and_paged(any_store):
    agent = scripted(any_store, [step("a", "look")], [look], name="sizes")
    caller = Principal(id="u-1", tenant="t-1")
    wanted = agent.run(
        "Welche GRÖSSE?", principal=caller, thread="chat", tags=["a", "b"]
    ).episode_id
    others = [
        scripted(any_store, [], []).run("100 things", tags=["a"]).episode_id for _ in range(4)
    ]
    for filters in (
        {"status": "answered"},
        {"principal": "u-1"},
        {"tenant": "t-1"},
        {"agent": "sizes"},
        {"tool": "look"},
        {"thread": "chat"},
        {"tags": ["a", "b"]},
        {"text": "grösse"},
        {"text": "100%"},
    ):
        assert [each.episode_id for each in any_store.find(**filters)] == [wanted], filters
    assert [each.episode_id for each in any_store.scan(limit=2)] == [*others[::-1], wanted]
    with pytest.raises(InputError, match="statu"):
        any_store.find(statu="answered")


def test_at_finds_what_was_running_then_however_long_it_took(any_store, monkeypatch):
    tuesday = datetime(2026, 12, 22, 13, 17, tzinfo=UTC)
    pay = tool(lambda: "paid", name="pay", effect="write", scopes={"pay"}, approval=True)
    agent = scripted(any_store, [step("a", "pay")], [pay])

    def episode(name, began, ended):
        monkeypatch.setattr(writer, "now", lambda: from_time(tuesday + timedelta(seconds=began)))
        waiting = agent.run("pay", principal=CLERK, episode_id=name)
        monkeypatch.setattr(writer, "now", lambda: from_time(tuesday + timedelta(seconds=ended)))
        agent.decide(waiting.escalations[0].id, "approve", by=BOSS)

    spans = {
        "before": (-9, -1),
        "into": (-5, 1),
        "inside": (30, 30),
        "days": (-300_000, 9),
        "after": (60, 61),
    }
    for name, (began, ended) in spans.items():
        episode(name, began, ended)
    assert [each.episode_id for each in any_store.find(at=tuesday)] == ["inside", "into", "days"]
    assert [each.episode_id for each in any_store.find(since=tuesday)] == ["after", "inside"]
    assert len(any_store.find(until=tuesday)) == 3
    agent.run("pay", principal=CLERK, episode_id="waits")
    assert [each.episode_id for each in any_store.find(at=tuesday + timedelta(1))] == ["waits"]


def test_a_time_alone_is_todays_in_the_zone():
    zone = ZoneInfo("Pacific/Kiritimati")
    found, lasts = moment("14:17", zone)
    assert (f"{found.astimezone(zone):%H:%M}", lasts) == ("14:17", timedelta(minutes=1))
    assert abs(found - datetime.now(UTC)) < timedelta(hours=15)


def test_costs_are_grouped(any_store):
    agent = scripted(any_store, [step("a", "look"), step("b", "look")], [look])
    for caller in ("u-1", "u-1", "u-2"):
        agent.run("go", principal=Principal(id=caller))
    by_caller = [(row.group, row.usd, row.episodes) for row in any_store.costs(["principal"])]
    assert by_caller == [({"principal": "u-1"}, 1, 2), ({"principal": "u-2"}, Decimal("0.5"), 1)]
    [row] = any_store.costs(["agent", "seam", "tool"])
    assert (row.group, row.calls) == ({"agent": "agent", "seam": "tools", "tool": "look"}, 6)
    assert any_store.costs(["model"]) == []
