"""A Temporal development server on loopback, and worker processes."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support.servers import free_port, is_listening, require, wait_until

ROOT = Path(__file__).parents[2]


@contextmanager
def temporal_server():
    """Gives its address. Its state is in memory."""
    program, port = require("temporal", f"{ROOT}/.temporal/bin/temporal"), free_port()
    address = f"127.0.0.1:{port}"
    start = [program, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port)]
    ask = [program, "operator", "namespace", "describe", "-n", "default", "--address", address]
    with subprocess.Popen(start, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: is_listening(port))
            wait_until(lambda: subprocess.run(ask, capture_output=True).returncode == 0)
            yield address
        finally:
            server.kill()


def start_worker(app, queue, *options, **popen):
    where = ["--temporal", queue.address, "--task-queue", queue.task_queue]
    command = [sys.executable, "-m", "rna", "worker", "--app", app, *where, *options]
    return subprocess.Popen(command, cwd=ROOT, **popen)
