"""Connections, transactions and the schema's version, on SQLite and PostgreSQL."""

from __future__ import annotations

import asyncio
import functools
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from rna.episodes.storage.schema import VERSION_TABLE
from rna.errors import InputError, StoreError, import_extra
from rna.foundation.home import home
from rna.foundation.secrets import mark_secret, mask
from rna.foundation.thread_pool import Threads

T = TypeVar("T")

_PACKAGE = Path(__file__).resolve().parents[2]
_SHIPPED = _PACKAGE / "_migrations"
MIGRATIONS = _SHIPPED if _SHIPPED.is_dir() else _PACKAGE.parent / "migrations"
_MIGRATION_LOCK = 0x726E61
_BUSY_SECONDS = 60
_POSTGRES_CONNECTIONS = 8
_AFTER_AN_OUTAGE = "What was committed is intact; once it works again, run: rna resume --stalled"


def revisions() -> list[str]:
    """Read from the file names, so that opening a current store does not import Alembic."""
    return sorted(path.name[:4] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))


def _parse(location: str | os.PathLike[str] | None) -> sa.URL:
    text = os.fspath(location or os.environ.get("RNA_STORE") or home() / "episodes.db")
    try:
        url = sa.make_url(text) if "://" in text else sa.URL.create("sqlite", database=text)
    except (sa.exc.ArgumentError, ValueError) as error:
        raise InputError("The store's URL cannot be read. Write sqlite:///FILE.") from error
    if url.get_backend_name() in ("postgres", "postgresql"):
        import_extra("psycopg", "postgres", "A PostgreSQL store")
        if url.password:
            mark_secret(url.password, 12)
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite":
        raise InputError(f"A store is SQLite or PostgreSQL, not {url.get_backend_name()}.")
    if url.database in (None, "", ":memory:"):
        return sa.URL.create("sqlite")
    path = Path(url.database).expanduser().resolve()
    if os.path.isdir(path):
        raise InputError(f"The store {path} is a folder. Name a file, such as {path}/episodes.db.")
    return url.set(drivername="sqlite", database=str(path))


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # transactions are begun by hand, to take the lock early
    # A log that is reused soon stays small, and syncing it in place is cheaper than growing it.
    connection.execute("PRAGMA wal_autocheckpoint=256")
    connection.execute("PRAGMA synchronous=FULL")
    connection.execute("PRAGMA fullfsync=ON")
    connection.create_function("lower", 1, lambda text: text and text.lower(), deterministic=True)


@functools.cache  # building a statement and its cache key takes longer than running it
def _insert_new(dialect: str, table: sa.Table, returning: tuple[str, ...]) -> sa.Insert:
    insert = import_module(f"sqlalchemy.dialects.{dialect}").insert
    statement: sa.Insert = insert(table).on_conflict_do_nothing()
    return statement.returning(*(table.c[name] for name in returning)) if returning else statement


class Database:
    """Opens on first use, and turns the driver's errors into `StoreError`."""

    def __init__(self, location: str | os.PathLike[str] | None) -> None:
        self.url = _parse(location)
        self.name = self.url.render_as_string(hide_password=True).partition("?")[0]
        self.sqlite = self.url.get_backend_name() == "sqlite"
        self._in_memory = self.sqlite and self.url.database is None
        self._ready = False
        self._opening = threading.Lock()
        # Threads of one process queue here; SQLite's own busy handler would poll and sleep.
        self._writing = threading.RLock() if self.sqlite else nullcontext()
        self._reading = self._writing if self._in_memory else nullcontext()
        self.threads = Threads("rna-store", 2 if self.sqlite else _POSTGRES_CONNECTIONS)
        self._pid = os.getpid()
        self.engine = self._engine()

    def _engine(self) -> sa.Engine:
        if not self.sqlite:
            return sa.create_engine(
                self.url,
                hide_parameters=True,
                pool_pre_ping=True,
                pool_size=_POSTGRES_CONNECTIONS,
                connect_args={"connect_timeout": 10, "client_encoding": "utf8"},
            )
        pool: dict[str, Any] = (
            {"poolclass": sa.StaticPool} if self._in_memory else {"max_overflow": -1}
        )
        arguments = {"timeout": _BUSY_SECONDS, "check_same_thread": False}
        engine = sa.create_engine(self.url, hide_parameters=True, connect_args=arguments, **pool)
        sa.event.listen(engine, "connect", _configure_sqlite)
        return engine

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.SQLAlchemyError, self.engine.dialect.loaded_dbapi.Error, OSError) as error:
            cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
            advice = _AFTER_AN_OUTAGE if self._ready else "Check its address, and that it is up."
            raise StoreError(f"The store {self.name} failed: {mask(cause)}. {advice}") from error

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        self.open()
        with self._reading, self.errors(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """One transaction, durable when the block ends."""
        self.open()
        with self._transaction() as connection:
            yield connection

    @contextmanager
    def write_directly(self) -> Iterator[Any]:
        """`write` on the driver's own cursor, for the commit that every step makes.

        SQLAlchemy's work for a statement costs several times what the database's does.
        """
        self.open()
        with self._writing, self.errors(), closing(self.engine.raw_connection()) as connection:
            cursor = connection.cursor()
            if self.sqlite:
                cursor.execute("BEGIN IMMEDIATE")
            yield cursor
            connection.commit()

    def sql(self, statement: str) -> str:
        """``statement``, with its ``?`` placeholders as the driver spells them."""
        return statement if self.sqlite else statement.replace("?", "%s")

    @contextmanager
    def exclusively(self) -> Iterator[sa.Connection]:
        """A connection outside any transaction, while this process's other writers wait."""
        with self._writing, self.read() as connection:
            yield connection

    @contextmanager
    def _transaction(self) -> Iterator[sa.Connection]:
        with self._writing, self.errors(), self.engine.begin() as connection:
            if self.sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def insert_new(self, table: sa.Table, *returning: str) -> sa.Insert:
        """An insert that skips a row whose key exists."""
        return _insert_new(self.engine.dialect.name, table, returning)

    def run(self, function: Callable[..., T], *args: Any) -> asyncio.Future[T]:
        """Call ``function`` off the event loop, on threads that no slow tool can occupy."""
        return self.threads.run(function, *args)

    def _after_fork(self) -> None:
        if self._pid != os.getpid():
            self._pid = os.getpid()
            self.engine.dispose(close=False)

    def open(self) -> None:
        """Bring the schema up to date. A newer one is refused before anything is written."""
        self._after_fork()
        if self._ready:
            return
        with self._opening, self.errors():
            if self._ready:
                return
            if self.sqlite and self.url.database:
                Path(self.url.database).parent.mkdir(parents=True, exist_ok=True)
            with self.engine.connect() as connection:
                current = self.version(connection) == revisions()[-1]
                if self.sqlite:
                    self._use_wal(connection)
            if not current:
                self._migrate()
            self._ready = True

    def version(self, connection: sa.Connection) -> str | None:
        if not sa.inspect(connection).has_table(VERSION_TABLE):
            return None
        found: str | None = connection.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}"))
        if found is not None and found not in revisions():
            raise StoreError(
                f"The store {self.name} has schema {found}, from a newer rna; this one knows up "
                f"to {revisions()[-1]}. It was left untouched. Upgrade rna-agents."
            )
        return found

    def _use_wal(self, connection: sa.Connection) -> None:
        # Changing the journal mode does not wait for a lock as other statements do.
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
                return
            except sa.exc.OperationalError as error:
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)

    def _migrate(self) -> None:
        from alembic import command
        from alembic.config import Config

        with _ALEMBIC, self._transaction() as connection:
            if not self.sqlite:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            self.version(connection)
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            command.upgrade(config, "head")

    def close(self) -> None:
        with self._writing:
            self.engine.dispose()
        self._ready = False


_ALEMBIC = threading.Lock()  # Alembic keeps the running migration in module globals
