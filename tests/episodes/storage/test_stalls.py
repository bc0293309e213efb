"""A store under poolers, silence, stopped drivers, forks and full disks."""

import asyncio
import os
import signal
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import psycopg
import pytest
import sqlalchemy as sa

from benchmarks.chaos_relay import Relay
from rna import Budget, Store, tool
from rna.episodes import database_of
from rna.errors import RnaError, StoreError
from tests.support.agents import scripted, step
from tests.support.servers import free_port, pgbouncer, wait_until

FOR_EVER = 3600
"""A timeout that a test would not outlast, so that something else must end the wait."""


def agent_of(store, act=lambda: "done", **options):
    steps = [step("a", "act"), step("b", "act", "a")]
    return scripted(store, steps, [tool(act, name="act")], **options)


@pytest.fixture
def url(postgres):
    return postgres.new_database()


@pytest.fixture
def relay(postgres, url, monkeypatch):
    monkeypatch.setattr("rna.episodes.storage.waiting.HURRIED_SECONDS", 0.3)
    monkeypatch.setattr("rna.episodes.storage.engines._PING_SECONDS", FOR_EVER)
    with Relay(postgres.port) as relay:
        relay.url = url.replace(str(postgres.port), str(relay.port), 1)
        yield relay


def test_episodes_run_behind_pgbouncer_in_transaction_mode(postgres, url):
    with pgbouncer(postgres) as port, Store(url.replace(str(postgres.port), str(port), 1)) as store:
        agent = agent_of(store)
        with ThreadPoolExecutor(6) as pool:
            results = list(pool.map(agent.run, ["Go."] * 30))
    assert [each.status for each in results] == ["answered"] * 30


def test_a_url_may_name_several_hosts(url):
    with Store(url.replace("@", f"@127.0.0.1:{free_port()},") + "?connect_timeout=5") as store:
        assert agent_of(store).run("Go.").status == "answered"


@pytest.mark.parametrize("password", ["open%20sesame%20now", "open@sesame-now"])
def test_no_message_holds_the_stores_password(password):
    with pytest.raises(RnaError) as failed:
        Store(f"postgresql://rna:{password}@127.0.0.1:{free_port()}/none").find()
    assert "sesame" not in str(failed.value)


def test_a_silent_connection_in_the_pool_is_replaced(relay):
    with Store(relay.url, timeout=1) as store:
        store.find()
        relay.silence()
        assert store.find() == []


def test_a_connection_that_goes_silent_in_a_transaction_is_an_error(relay):
    with Store(relay.url, timeout=1) as store:
        with pytest.raises(StoreError, match="no answer within"):  # noqa: PT012, SIM117
            with database_of(store).write() as connection:
                relay.silence()
                connection.execute(sa.text("SELECT 1"))
        assert agent_of(store).run("Go.").status == "answered"


def silenced_at_commit(store, relay, reached):
    """A tool after which the next commit gets no answer."""

    def silence(*_):
        relay.silence()
        reached.set()

    def act() -> str:
        sa.event.listen(database_of(store).engine, "checkout", silence)
        return "done"

    return act


def test_the_time_budget_ends_a_wait_for_a_silent_store(relay):
    with Store(relay.url, timeout=FOR_EVER) as store:
        act = silenced_at_commit(store, relay, threading.Event())
        store.find()
        with pytest.raises(StoreError, match="no answer within"):
            agent_of(store, act, budget=Budget(seconds=2)).run("Go.")


async def test_cancelling_ends_a_wait_for_a_silent_store(relay):
    with Store(relay.url, timeout=FOR_EVER) as store:
        act = silenced_at_commit(store, relay, reached := threading.Event())
        running = asyncio.create_task(agent_of(store, act).arun("Go."))
        await asyncio.to_thread(reached.wait, 60)
        running.cancel()
        await asyncio.wait([running], timeout=60)
        assert running.cancelled()


class Stop(BaseException):
    """Leaves an episode unfinished."""


@pytest.fixture
def locked(url):
    """An unfinished episode, whose driver has stopped in a commit with its lease still valid."""

    async def stop() -> str:
        raise Stop

    with Store(url, lease_seconds=0.5, timeout=FOR_EVER) as store, psycopg.connect(url) as driver:
        with pytest.raises(Stop):
            agent_of(store, stop).run("Go.", episode_id="stuck")
        expires = int((time.time() + 0.5) * 1e6)
        driver.execute("UPDATE rna_heads SET holder = 'elsewhere/1', expires = %s", [expires])
        driver.commit()
        driver.execute("UPDATE rna_heads SET length = length")
        yield store, driver
        driver.close()


def test_an_episode_is_taken_from_a_driver_that_stopped_inside_a_commit(locked):
    store, driver = locked
    assert agent_of(store).resume("stuck").status == "answered"
    with pytest.raises(psycopg.OperationalError):
        driver.commit()


async def test_requests_that_wait_for_a_stuck_episode_hold_up_no_other(locked, url):
    store, driver = locked
    agent = agent_of(store)
    waiting = [asyncio.create_task(agent.acancel("stuck")) for _ in range(10)]
    with psycopg.connect(url, autocommit=True) as watcher:
        blocked = "SELECT count(*) FROM pg_locks WHERE NOT granted"
        await asyncio.to_thread(wait_until, lambda: watcher.execute(blocked).fetchone()[0] >= 8)
    assert (await asyncio.wait_for(agent.arun("Go."), 60)).status == "answered"
    assert not any(each.done() for each in waiting)
    driver.rollback()
    assert {each.status for each in await asyncio.gather(*waiting)} == {"cancelled"}


def test_the_time_budget_ends_a_wait_for_sqlites_lock(tmp_path, monkeypatch):
    monkeypatch.setattr("rna.episodes.storage.engines.BUSY_SECONDS", FOR_EVER)
    for module in ("storage.waiting", "storage.engines", "driver.writer"):
        monkeypatch.setattr(f"rna.episodes.{module}.HURRIED_SECONDS", 0.2)
    other = sqlite3.connect(path := tmp_path / "e.db", check_same_thread=False)
    with Store(path) as store, closing(other):
        store.find()
        agent = agent_of(
            store, lambda: str(other.execute("BEGIN IMMEDIATE")), budget=Budget(seconds=1)
        )
        with pytest.raises(StoreError, match="locked"):
            agent.run("Go.")


def test_a_child_that_is_forked_during_a_commit_can_use_the_store(store):
    agent, writing = agent_of(store), threading.Event()
    agent.run("Go.")

    def write():
        with database_of(store).write():
            writing.set()
            time.sleep(0.3)

    threading.Thread(target=write).start()
    writing.wait()
    if (child := os.fork()) == 0:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(40)
        try:
            agent.run("Go.", episode_id="child")
        finally:
            os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    assert store.get("child").result.status == "answered"


@pytest.mark.parametrize("first", ["erase", "prune"])
def test_content_that_a_full_disk_left_is_reported_and_removed_next_time(store, tmp_path, first):
    def full(connection, cursor, statement, *_):
        if statement == "VACUUM":
            raise sqlite3.OperationalError("database or disk is full")

    def on_disk():
        return any(b"zebra" in each.read_bytes() for each in tmp_path.glob("episodes.db*"))

    agent_of(store).run("Where is the zebra?", episode_id="e")
    sa.event.listen(database_of(store).engine, "before_cursor_execute", full)
    with pytest.raises(StoreError, match=r"content remains.*disk is full"):
        store.erase("e") if first == "erase" else store.prune(timedelta(0))
    sa.event.remove(database_of(store).engine, "before_cursor_execute", full)
    assert on_disk()
    assert (store.prune(timedelta(days=1)), on_disk()) == (0, False)
