"""The faults that chaos.py inflicts on a workload, each in a child process of its own."""

import os
import signal
import sys
import time
import traceback
from contextlib import contextmanager

import sqlalchemy as sa
from chaos_relay import Relay

MOST_NOTES = 12  # about two episodes
HUNG_SECONDS = 60
LONGEST_PAUSE_ON_SQLITE = 2


class Child:
    """Runs ``work`` in a forked process, which is killed at the end of the ``with`` block."""

    def __init__(self, work):
        self.status = None
        if (pid := os.fork()) == 0:
            try:
                work()
                os._exit(0)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(1)
        self.pid = pid

    def has_ended(self):
        if self.status is None and (ended := os.waitpid(self.pid, os.WNOHANG))[0]:
            self.status = ended[1]
        return self.status is not None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if not self.has_ended():
            os.kill(self.pid, signal.SIGKILL)
            self.status = os.waitpid(self.pid, 0)[1]


def within(seconds, condition):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.005)
    return True


def goes_on(log, notes):
    """Whether the workload writes so many more notes before it counts as hung."""
    with log.open("rb") as file:
        file.seek(0, os.SEEK_END)
        added = bytearray()

        def enough():
            added.extend(file.read())
            return added.count(b"\n") >= notes

        return within(HUNG_SECONDS, enough)


@contextmanager
def under_way(work, log, chance, least=0):
    """After a random amount of progress, so that a slow machine does not just hit start-ups."""
    with Child(work) as child:
        goes_on(log, chance.randint(least, MOST_NOTES))
        time.sleep(chance.uniform(0, 0.02))
        yield child
    if child.status != signal.SIGKILL:
        sys.exit("The workload stopped by itself.")


def kill(url, work, rescue, log, chance):
    """Like the other faults, it returns whether something hung."""
    with under_way(lambda: work(url), log, chance):
        return False


def pause(url, work, rescue, log, chance):
    """Another process takes the stopped one's episodes over, and then the stopped one wakes.

    On SQLite a process that stops inside a commit holds the only write lock until it wakes.
    """
    patience = HUNG_SECONDS if url.startswith("postgres") else LONGEST_PAUSE_ON_SQLITE
    with under_way(lambda: work(url), log, chance, least=1) as child:
        os.kill(child.pid, signal.SIGSTOP)
        with Child(rescue) as rescuer:
            in_time = within(patience, rescuer.has_ended) or patience != HUNG_SECONDS
            os.kill(child.pid, signal.SIGCONT)
            within(HUNG_SECONDS, rescuer.has_ended)
        return not (in_time and rescuer.status == 0 and goes_on(log, MOST_NOTES))


def silence(url, work, rescue, log, chance):
    """Every open connection stops passing bytes, and the workload must go on by itself."""
    direct = sa.make_url(url)
    with Relay(direct.port or 5432) as relay:
        relayed = direct.set(host="127.0.0.1", port=relay.port).render_as_string(False)
        with under_way(lambda: work(relayed), log, chance, least=1):
            relay.silence()
            return not goes_on(log, MOST_NOTES)


def can_be_silenced(url):
    return url.startswith("postgres") and sa.make_url(url).host in ("127.0.0.1", "localhost")
