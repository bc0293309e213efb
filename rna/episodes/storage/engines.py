"""How a store connects to SQLite and to PostgreSQL, and how it begins a write on each."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from rna.episodes.storage.waiting import HURRIED_SECONDS, may_wait, waiting_up_to
from rna.foundation.thread_pool import Threads

BUSY_SECONDS = 60
POSTGRES_CONNECTIONS = 8
_SLOW_SECONDS = 0.2
_PING_SECONDS = 5


def sqlite_engine(url: sa.URL) -> sa.Engine:
    pool: dict[str, Any] = {"max_overflow": -1} if url.database else {"poolclass": sa.StaticPool}
    arguments = {"timeout": HURRIED_SECONDS, "check_same_thread": False}
    engine = sa.create_engine(url, hide_parameters=True, connect_args=arguments, **pool)
    sa.event.listen(engine, "connect", _configure_sqlite)
    return engine


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # transactions are begun by hand, to take the lock early
    # Of a new file. Two results of a few kilobytes seldom share a smaller page, which wastes it.
    connection.execute("PRAGMA page_size=8192")
    # A log that is reused soon stays small, and syncing it in place is cheaper than growing it.
    connection.execute("PRAGMA wal_autocheckpoint=256")
    when_unlocked(connection.execute, "PRAGMA synchronous=FULL")  # it reads the schema
    connection.execute("PRAGMA fullfsync=ON")
    connection.create_function("lower", 1, lambda text: text and text.lower(), deterministic=True)


def when_unlocked(execute: Callable[[str], object], statement: str) -> None:
    """Wait for SQLite's lock in short turns, between which the wait can be given up."""
    began = time.monotonic()
    while True:
        try:
            execute(statement)
            return
        except (sa.exc.OperationalError, sqlite3.OperationalError) as error:
            if "locked" not in str(error) or not may_wait(time.monotonic() - began, BUSY_SECONDS):
                raise
            time.sleep(0.02)


def postgres_engine(url: sa.URL, seconds: float, threads: Threads) -> sa.Engine:
    from rna.foundation.postgres import connect

    def keeps_waiting(waited: float) -> bool:
        if waited > _SLOW_SECONDS:
            threads.step_aside()
        return may_wait(waited, seconds)

    engine = sa.create_engine(
        url,
        hide_parameters=True,
        pool_pre_ping=True,
        pool_size=POSTGRES_CONNECTIONS,
        pool_timeout=seconds,
    )
    sa.event.listen(engine, "do_connect", lambda *given: connect(given[-1], keeps_waiting))
    # A silent connection in the pool is replaced long before a statement would be given up.
    ping = waiting_up_to(min(seconds, _PING_SECONDS))(engine.dialect.do_ping)
    engine.dialect.do_ping = ping  # type: ignore[method-assign]
    return engine


def postgres_limits(seconds: float) -> str:
    """The server ends a stopped client's transaction before those who wait on its locks give up.

    The limits are set in each transaction, because a pooler shares its sessions.
    """
    return (
        f"SET LOCAL statement_timeout = {int(seconds * 1000)}; "
        f"SET LOCAL idle_in_transaction_session_timeout = {int(seconds * 1000 * 2 / 3)}"
    )
