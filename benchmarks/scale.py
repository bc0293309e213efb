"""Many episodes at once, and finding one among a million.

    python benchmarks/scale.py [--postgres URL]

The PostgreSQL database must be empty.
"""

import argparse
import asyncio
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

import peers
import psutil
from timing import compare, medians

from rna import Store
from rna.episodes.journal.events import to_time
from rna.episodes.storage import index
from rna.episodes.storage.schema import episodes

AT_ONCE = 500
BEGINNING = 1_700_000_000 * 10**6


async def concurrently(url, total):
    """Three tool calls and two model calls of 200 ms each, 500 episodes in flight throughout."""
    agent = peers.rna_agent(3, url, delay=0.2)
    statuses, memory, queue = Counter(), [], iter(range(1, total + 1))

    async def worker():
        for number in queue:
            status = (await agent.arun("Fetch them.", principal=peers.CALLER)).status
            statuses[status.value] += 1
            if number % (total // 5) == 0:
                memory.append(psutil.Process().memory_info().rss >> 20)

    began = time.perf_counter()
    await asyncio.gather(*(worker() for _ in range(AT_ONCE)))
    rate = total / (time.perf_counter() - began)
    print(f"{url.partition(':')[0]}: {dict(statuses)}, {rate:.0f} episodes a second", flush=True)
    print(f"  MiB in use after each fifth: {memory}", flush=True)
    await agent.aclose()


def filled(path, count):
    """Index rows alone, which are all that finding reads: an episode every three seconds."""
    store, chance = Store(path), random.Random(0)
    for first in range(0, count, 10_000):
        rows = []
        for number in range(first, first + 10_000):
            started = BEGINNING + number * 3_000_000
            waited = chance.random() < 0.001
            took = int(chance.uniform(1, 3600 if waited else 10) * 1e6)
            rows.append(
                {
                    "id": f"ep-{number}",
                    "agent": "agent",
                    "status": "failed" if number % 100 == 0 else "answered",
                    "started": started,
                    "ended": started + took,
                    "span": next(each for each in index.SPANS if took <= index.span_micros(each)),
                    "principal": f"u-{number % (count // 100)}",
                    "question": "How long is leave?",
                    "erased": False,
                    "imported": False,
                }
            )
        with store._database.write() as connection:
            connection.execute(episodes.insert(), rows)
    return store


def finding(folder):
    stores = {count: filled(f"{folder}/{count}.db", count) for count in (10_000, 1_000_000)}
    for name, filters in {
        "time": lambda count: {"at": to_time(BEGINNING + count * 1_500_000)},
        "principal": lambda count: {"principal": "u-7"},
        "status": lambda count: {"status": "failed"},
    }.items():
        assert all(store.find(**filters(count)) for count, store in stores.items())
        runs = {n: lambda n=n, f=filters: stores[n].find(**f(n)) for n in stores}
        took = medians(runs, 100)
        compare(
            f"Finding by {name}, among 1,000,000 / among 10,000", took[1_000_000], took[10_000], 2
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", metavar="URL")
    parser.add_argument("--episodes", type=int, default=10_000)
    options = parser.parse_args()
    (scratch := Path(".cache")).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch.resolve()) as folder:
        asyncio.run(concurrently(f"sqlite:///{folder}/store.db", options.episodes))
        if options.postgres:
            asyncio.run(concurrently(options.postgres, options.episodes // 4))
        finding(folder)


if __name__ == "__main__":
    main()
