"""Three workers that are killed and restarted: python -m benchmarks.workers [EPISODES [KILLS]]

It starts its own Temporal and PostgreSQL on loopback, and prints what it counted as JSON.
"""

import asyncio
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks import workers_app
from rna import Principal
from rna.runtime.replay import replay_episode
from rna.temporal import Queue
from tests.support.servers import postgres_server
from tests.support.temporal import start_worker, temporal_server

CLERK = Principal(id="clerk", scopes={"pay"})
OPERATOR = Principal(id="operator", scopes={"escalations:decide"})


def payments():
    return Counter(map(int, Path(os.environ["PAYMENTS"]).read_text().split()))


def unfinished(store, ids):
    """Each is asked only when none is running, which keeps the loop cheap."""
    return store.find(status="running", limit=1) or any(
        store.summary(each).status in ("running", "escalated") for each in ids
    )


async def decide(queue, agent, escalation):
    """As an operator would: where the outcome is unknown, look at the payments first."""
    order = escalation.args["order"]
    if escalation.kind == "outcome_unknown" and order in payments():
        await queue.decide(agent, escalation.id, "edit", by=OPERATOR, result=f"paid order {order}")
        return "unknown, had paid"
    await queue.decide(agent, escalation.id, "approve", by=OPERATOR)
    return "approval" if escalation.kind == "approval" else "unknown, had not paid"


async def trial(queue, episodes, kills, *, seed=0, seconds=1800):
    """$RNA_STORE names an empty store, and $PAYMENTS an empty file."""
    chance = random.Random(seed)
    moments = sorted(chance.sample(range(1, episodes * 4 // 5), kills))
    decided, killed = Counter(), 0

    def start():
        app = "benchmarks.workers_app:on_its_own_machine"
        return start_worker(app, queue, stdout=subprocess.DEVNULL)

    with workers_app.agent() as agent, agent.store as store:
        ids = [await queue.submit(agent, f"Pay out {n}", principal=CLERK) for n in range(episodes)]
        workers, began = [start() for _ in range(3)], time.monotonic()
        try:
            async with asyncio.timeout(seconds):
                while unfinished(store, ids):
                    for escalation in store.escalations(limit=3):
                        decided[await decide(queue, agent, escalation)] += 1
                    if killed < kills and len(payments()) >= moments[killed]:
                        victim, killed = chance.randrange(3), killed + 1
                        workers[victim].kill()
                        workers[victim].wait()
                        workers[victim] = start()
                    await asyncio.sleep(0.05)
            elapsed = time.monotonic() - began
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
        paid = payments()
        return {
            "answered": sum(store.summary(each).status == "answered" for each in ids),
            "paid_once": sum(paid[order] == 1 for order in range(episodes)),
            "payments": paid.total(),
            "replayed": sum([(await agent.areplay(each)).identical for each in ids]),
            "replayed_without_code": sum(
                [(await replay_episode(store.get(e))).identical for e in ids]
            ),
            "chains_verified": sum(store.verify(each).ok for each in ids),
            "killed": killed,
            "decided": dict(decided),
            "seconds": round(elapsed, 1),
        }


def main(episodes=500, kills=12):
    with (
        tempfile.NamedTemporaryFile() as ledger,
        postgres_server() as postgres,
        temporal_server() as address,
    ):
        os.environ.update(RNA_STORE=postgres.new_database(), PAYMENTS=ledger.name)
        print(json.dumps(asyncio.run(trial(Queue(address), episodes, kills)), indent=2))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
