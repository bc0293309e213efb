"""A PostgreSQL connection that gives up on a server that has gone silent.

The server's own timeouts cannot help when its answer never arrives, and TCP's do not notice a
proxy that keeps the connection open. Import this only once psycopg is known to be installed.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Generator
from typing import Any

import psycopg

CONNECT_SECONDS = 10


class BoundedConnection(psycopg.Connection[Any]):
    """``keeps_waiting`` is asked several times a second, with the seconds waited so far."""

    keeps_waiting: Callable[[float], bool]

    def wait(self, gen: Any, *args: Any, **options: Any) -> Any:
        try:
            return super().wait(self._watched(gen), *args, **options)
        except _Silent as silence:
            self.pgconn.finish()
            raise psycopg.OperationalError(f"no answer within {silence.args[0]:.0f} s") from None

    def _watched(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        began = time.monotonic()
        try:
            wanted = next(steps)
            while True:
                if not (ready := (yield wanted)):
                    waited = time.monotonic() - began
                    if not self.keeps_waiting(waited):
                        raise _Silent(waited)
                wanted = steps.send(ready)
        except StopIteration as done:
            return done.value


class _Silent(Exception):
    pass


def connect(arguments: dict[str, Any], keeps_waiting: Callable[[float], bool]) -> BoundedConnection:
    """Nothing is prepared, because a pooler may run each transaction in another session."""
    settings: dict[str, Any] = {"connect_timeout": CONNECT_SECONDS, **arguments}
    settings |= {"client_encoding": "utf8", "prepare_threshold": None}
    connection = BoundedConnection.connect(**settings)
    connection.keeps_waiting = keeps_waiting
    return connection
