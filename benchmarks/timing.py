"""Times contenders in turn, and reports ratios against targets."""

import contextlib
import functools
import os
import sqlite3
import statistics
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Took(NamedTuple):
    """Seconds. CPU time covers threads and child processes, and leaves out waiting for the disk."""

    wall: float
    cpu: float

    def __str__(self):
        return f"{self.wall * 1000:.0f} ({self.cpu * 1000:.0f} CPU)"


def timed(run):
    wall, cpu = time.perf_counter(), _cpu()
    run()
    return Took(time.perf_counter() - wall, _cpu() - cpu)


def _cpu():
    spent = os.times()
    return time.process_time() + spent.children_user + spent.children_system


def median(times):
    return Took(*map(statistics.median, zip(*times, strict=True)))


def medians(runs, rounds):
    """In turn, so that a slow moment on the machine falls on all of them."""
    for run in runs.values():
        run()
    times = [{name: timed(run) for name, run in runs.items()} for _ in range(rounds)]
    return {name: median(each[name] for each in times) for name in runs}


def report(measure, ratio, target):
    print(f"{measure}: {_judged(ratio, target)}, target {target}", flush=True)


def compare(measure, own, other, target):
    wall, cpu = (_judged(a / b, target) for a, b in zip(own, other, strict=True))
    print(f"{measure}: wall {wall}, CPU {cpu}, target {target}", flush=True)


def _judged(ratio, target):
    return f"{ratio:.2f}{'' if ratio <= target else ' MISSED'}"


def stored(folder):
    """The bytes of the SQLite store in ``folder``, with its indexes."""
    with contextlib.closing(sqlite3.connect(f"{folder}/store.db")) as connection:
        pages, size = (
            connection.execute(f"PRAGMA {p}").fetchone()[0] for p in ("page_count", "page_size")
        )
    return pages * size


@contextlib.contextmanager
def folders():
    """Gives a function that makes a new folder.

    They are beside the checkout, because a temporary folder may be in memory, where a sync is free.
    """
    (scratch := Path(".cache")).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch.resolve()) as root:
        yield functools.partial(tempfile.mkdtemp, dir=root)
