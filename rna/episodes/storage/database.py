"""Connections, transactions and the schema's version, on SQLite and PostgreSQL."""

from __future__ import annotations

import asyncio
import contextvars
import functools
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from rna.episodes.storage import engines
from rna.episodes.storage.forking import ForkGate
from rna.episodes.storage.schema import VERSION_TABLE
from rna.episodes.storage.waiting import waiting_up_to
from rna.errors import InputError, StoreError, import_extra
from rna.foundation.database_urls import URL_ADVICE, read_url, shown
from rna.foundation.home import home
from rna.foundation.secrets import mask
from rna.foundation.thread_pool import Threads

T = TypeVar("T")

_PACKAGE = Path(__file__).resolve().parents[2]
_SHIPPED = _PACKAGE / "_migrations"
MIGRATIONS = _SHIPPED if _SHIPPED.is_dir() else _PACKAGE.parent / "migrations"
_MIGRATION_LOCK = 0x726E61
_MIGRATION_SECONDS = 3600
_AFTER_AN_OUTAGE = "What was committed is intact; once it works again, run: rna resume --stalled"


def revisions() -> list[str]:
    """Read from the file names, so that opening a current store does not import Alembic."""
    return sorted(path.name[:4] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))


def _parse(location: str | os.PathLike[str] | None) -> sa.URL:
    text = os.fspath(location or os.environ.get("RNA_STORE") or home() / "episodes.db")
    try:
        url = read_url(text, shortest_secret=12)
    except ValueError:
        raise InputError(f"The store's URL cannot be read. {URL_ADVICE}") from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        import_extra("psycopg", "postgres", "A PostgreSQL store")
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite":
        raise InputError(f"A store is SQLite or PostgreSQL, not {url.get_backend_name()}.")
    if url.database in (None, "", ":memory:"):
        return sa.URL.create("sqlite")
    path = Path(url.database).expanduser().resolve()
    if os.path.isdir(path):
        raise InputError(f"The store {path} is a folder. Name a file, such as {path}/episodes.db.")
    return url.set(drivername="sqlite", database=str(path))


@functools.cache  # building a statement and its cache key takes longer than running it
def _insert_new(dialect: str, table: sa.Table, returning: tuple[str, ...]) -> sa.Insert:
    insert = import_module(f"sqlalchemy.dialects.{dialect}").insert
    statement: sa.Insert = insert(table).on_conflict_do_nothing()
    return statement.returning(*(table.c[name] for name in returning)) if returning else statement


class Database:
    """Opens on first use, and turns the driver's errors into `StoreError`."""

    def __init__(self, location: str | os.PathLike[str] | None, seconds: float = 30) -> None:
        self.url = _parse(location)
        self.name = shown(self.url)
        self.sqlite = self.url.get_backend_name() == "sqlite"
        self._in_memory = self.sqlite and self.url.database is None
        self._ready = False
        self._make_locks()
        self.threads = Threads("rna-store", 2 if self.sqlite else engines.POSTGRES_CONNECTIONS)
        self._limits = engines.postgres_limits(seconds)
        self.engine = (
            engines.sqlite_engine(self.url)
            if self.sqlite
            else engines.postgres_engine(self.url, seconds, self.threads)
        )
        self._in_use: Callable[[], AbstractContextManager[None]] = nullcontext
        if self.sqlite and not self._in_memory:
            self._in_use = ForkGate(self.engine.dispose).connection

    def _make_locks(self) -> None:
        self._pid = os.getpid()
        self._opening = threading.Lock()
        # Threads of one process queue here; SQLite's own busy handler would poll and sleep.
        self._writing = threading.RLock() if self.sqlite else nullcontext()
        self._reading = self._writing if self._in_memory else nullcontext()

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Every use of a connection is inside this."""
        try:
            with self._in_use():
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
            try:
                self._begin(cursor.execute)
                yield cursor
                connection.commit()
            except self.engine.dialect.loaded_dbapi.Error:
                if getattr(cursor.connection, "closed", False):  # else the pool tries a rollback
                    connection.invalidate()
                raise

    def sql(self, statement: str) -> str:
        """``statement``, with its ``?`` placeholders as the driver spells them."""
        return statement if self.sqlite else statement.replace("?", "%s")

    @contextmanager
    def exclusively(self) -> Iterator[sa.Connection]:
        """A connection outside any transaction, while this process's other writers wait."""
        self.open()
        with self._writing, self.read() as connection:
            yield connection

    @contextmanager
    def _transaction(self, *, limited: bool = True) -> Iterator[sa.Connection]:
        with self._writing, self.errors(), self.engine.begin() as connection:
            if limited or self.sqlite:
                self._begin(connection.exec_driver_sql)
            yield connection

    def _begin(self, execute: Callable[[str], object]) -> None:
        if self.sqlite:
            engines.when_unlocked(execute, "BEGIN IMMEDIATE")
        else:
            execute(self._limits)

    def insert_new(self, table: sa.Table, *returning: str) -> sa.Insert:
        """An insert that skips a row whose key exists."""
        return _insert_new(self.engine.dialect.name, table, returning)

    def run(self, function: Callable[..., T], *args: Any) -> asyncio.Future[T]:
        """Call ``function`` off the event loop, on threads that no slow tool can occupy."""
        return self.threads.run(contextvars.copy_context().run, function, *args)

    def _after_fork(self) -> None:
        if self._pid != os.getpid():
            self._make_locks()  # a thread that is not in this process may hold the old ones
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
                    engines.when_unlocked(connection.exec_driver_sql, "PRAGMA journal_mode=WAL")
            if not current:
                self._migrate()
            self._ready = True

    def stored_version(self) -> str | None:
        """The schema's version as it is found, without creating or migrating anything."""
        if self.sqlite and not (self.url.database and os.path.exists(self.url.database)):
            return None
        with self.errors(), self.engine.connect() as connection:
            return self.version(connection)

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

    def _migrate(self) -> None:
        from alembic import command
        from alembic.config import Config

        patiently = waiting_up_to(_MIGRATION_SECONDS)
        with _ALEMBIC, patiently, self._transaction(limited=False) as connection:
            if not self.sqlite:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            self.version(connection)
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            command.upgrade(config, "head")

    def close(self) -> None:
        self._after_fork()
        with self._writing:
            self.engine.dispose()
        self._ready = False


_ALEMBIC = threading.Lock()  # Alembic keeps the running migration in module globals
