"""Real servers on loopback, started and stopped by the tests."""

import glob
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress

import pytest

# Each worker has its own ports, below those that the system gives to whoever binds port 0.
_PORTS_PER_WORKER = 150
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_FIRST_PORT = 21_000 + _WORKER * _PORTS_PER_WORKER
_PORTS = itertools.cycle(range(_FIRST_PORT, _FIRST_PORT + _PORTS_PER_WORKER))


def require(program, *places):
    """A program's path. Without it a test is skipped on a laptop, and fails in CI."""
    found = shutil.which(program) or max(
        (p for place in places for p in glob.glob(place)), default=None
    )
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return found


def free_port():
    """A port that no other test can take while a slow server is starting on it."""
    for port in itertools.islice(_PORTS, _PORTS_PER_WORKER):
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise RuntimeError("Every port of this test worker is in use.")


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Postgres:
    """A cluster of its own in a temporary folder."""

    def __init__(self, folder):
        initdb = require("initdb", "/usr/lib/postgresql/*/bin/initdb")
        self._bin, self._data, self._count = os.path.dirname(os.path.realpath(initdb)), folder, 0
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(folder, self._user)
        self.port = free_port()
        self._run("initdb", "-U", "rna", "-A", "trust", "-E", "UTF8", "--no-sync")

    def _run(self, program, *args):
        command = [f"{self._bin}/{program}", "-D", self._data, *args]
        subprocess.run(command, user=self._user, cwd="/", check=True, capture_output=True)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self._data} -N 200"
        self._run("pg_ctl", "-w", "-l", f"{self._data}/log", "-o", options, "start")

    def stop(self):
        self._run("pg_ctl", "-w", "-m", "immediate", "stop")

    def new_database(self):
        import psycopg

        self._count += 1
        server = f"postgresql://rna@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE store{self._count}")
        return f"{server}/store{self._count}"


@contextmanager
def postgres_server():
    with tempfile.TemporaryDirectory(prefix="rna-pg-") as folder:
        server = Postgres(folder)
        server.start()
        try:
            yield server
        finally:
            server.stop()


@contextmanager
def pgbouncer(postgres):
    """The port of a pooler that shares two sessions of each database, a transaction at a time."""
    program, port = require("pgbouncer", "/usr/sbin/pgbouncer"), free_port()
    settings = f"""
[databases]
* = host=127.0.0.1 port={postgres.port} user=rna
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 2
"""
    with tempfile.NamedTemporaryFile("w", suffix=".ini") as file:
        file.write(settings)
        file.flush()
        os.chmod(file.name, 0o644)
        user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        with subprocess.Popen([program, "-q", file.name], user=user, cwd="/") as process:
            try:
                wait_until(lambda: is_listening(port))
                yield port
            finally:
                process.kill()
