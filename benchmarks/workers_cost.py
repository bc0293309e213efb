"""Where an episode's processor time goes: python -m benchmarks.workers_cost [EPISODES]

Three workers take a backlog of episodes that need no approval. The middle of the run is counted,
which leaves out starting and submitting. It reads /proc, so it needs Linux.
"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import workers_app
from benchmarks.workers import CLERK, payments
from rna.temporal import Queue
from tests.support.calls import children
from tests.support.servers import postgres_server, wait_until
from tests.support.temporal import start_worker, temporal_server


def processor_seconds(pids):
    """Of these processes and their children, living or dead."""
    ticks = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = stat.read_text().rpartition(") ")[2].split()
        except OSError:
            continue
        if int(stat.parent.name) in pids or int(fields[1]) in pids:
            ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def reading(parts, after):
    wait_until(lambda: len(payments()) >= after, seconds=1800)
    spent = {name: processor_seconds(pids) for name, pids in parts.items()}
    return len(payments()), time.monotonic(), spent


async def submit(queue, episodes):
    with workers_app.agent() as agent, agent.store:
        for n in range(episodes):
            await queue.submit(agent, f"Pay out {5 * n + 1}", principal=CLERK)


def main(episodes=400):
    with (
        tempfile.NamedTemporaryFile() as ledger,
        postgres_server() as postgres,
        temporal_server() as address,
    ):
        os.environ.update(RNA_STORE=postgres.new_database(), PAYMENTS=ledger.name)
        asyncio.run(submit(queue := Queue(address), episodes))
        app = "benchmarks.workers_app:agent"
        workers = [start_worker(app, queue, stdout=subprocess.DEVNULL) for _ in range(3)]
        parts = {
            "workers": [worker.pid for worker in workers],
            "temporal": children("start-dev"),
            "postgres": [int(Path(postgres._data, "postmaster.pid").read_text().split()[0])],
        }
        try:
            first, began, before = reading(parts, episodes * 0.25)
            last, ended, after = reading(parts, episodes * 0.85)
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    each = {name: round(1000 * (after[name] - before[name]) / (last - first)) for name in parts}
    rate = round((last - first) / (ended - began), 1)
    print(json.dumps({"ms_per_episode": each, "episodes_a_second": rate, "load": os.getloadavg()}))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
