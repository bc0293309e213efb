"""Kills a writing workload with SIGKILL at random points, and checks that nothing is lost.

    python benchmarks/chaos.py --store URL --kills 200

The store must be empty. Effects are counted in a plain file, outside rna.
"""

import argparse
import asyncio
import json
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from rna import Agent, Principal, Store, ToolContext, tool
from rna.contracts.result import Result
from rna.graph import machine
from rna.testing import EchoReasoner, FixedEvaluator, ScriptedModel

CLERK = Principal(id="clerk", scopes={"pay"})
OPERATOR = Principal(id="operator", scopes={"escalations:decide"})
MOST_NOTES = 12  # about two episodes
PLAN = {
    "steps": [
        {"id": "look", "tool": "look"},
        {"id": "hold", "tool": "hold", "after": ["look"]},
        {"id": "quote", "tool": "quote", "after": ["look"]},
        {"id": "pay", "tool": "pay", "args": {"part": 1}, "after": ["hold"]},
        {"id": "rest", "tool": "pay", "args": {"part": 2}, "after": ["pay", "quote"]},
    ]
}


def note(log, **facts):
    with log.open("a") as file:
        file.write(json.dumps(facts) + "\n")


def build(url, log):
    def acting(name, **terms):
        async def act(context: ToolContext, part: int = 0) -> str:
            await asyncio.sleep(random.random() / 500)
            where = {"episode": context.episode_id, "address": context.record.address}
            note(log, tool=name, part=part, key=context.idempotency_key, **where)
            await asyncio.sleep(random.random() / 500)
            return f"{name} {part}"

        return tool(act, name=name, **terms)

    write = {"effect": "write", "scopes": {"pay"}}
    tools = [
        acting("look"),
        acting("quote", cost="0.01"),
        acting("hold", idempotent=True, **write),
        acting("pay", **write),
    ]
    seams = {"reasoner": EchoReasoner(), "evaluator": FixedEvaluator(1)}
    return Agent(ScriptedModel([PLAN] * 10_000), **seams, tools=tools, store=url)


def work(url, log, life):
    """Runs in the child until it is killed. Recovery is part of it, so that is killed too."""
    agent = build(url, log)
    for episode_id in agent.store.stalled():
        agent.resume(episode_id)
    for number in range(1000):
        result = agent.run("Pay.", principal=CLERK, episode_id=f"e-{life}-{number}")
        note(log, told=result.model_dump(mode="json"))


def kill_once(url, log, life, chance):
    """After a random amount of progress, so that a slow machine does not just kill start-ups."""
    enough = log.read_bytes().count(b"\n") + chance.randint(0, MOST_NOTES)
    if (child := os.fork()) == 0:
        try:
            work(url, log, life)
        finally:
            os._exit(1)
    deadline = time.monotonic() + 60
    while log.read_bytes().count(b"\n") < enough and time.monotonic() < deadline:
        time.sleep(0.002)
    time.sleep(chance.uniform(0, 0.02))
    os.kill(child, signal.SIGKILL)
    if os.waitpid(child, 0)[1] != signal.SIGKILL:
        sys.exit(f"The workload stopped by itself in life {life}.")


def recover(agent, log):
    """Resume, then answer each unknown outcome from the outside log, as an operator would."""
    for episode_id in agent.store.stalled():
        agent.resume(episode_id)
    made = {
        (each.get("episode"), each.get("part")) for each in read(log) if each.get("tool") == "pay"
    }
    kinds = Counter()
    while waiting := agent.store.escalations():
        for asked in waiting:
            kinds[asked.kind, asked.tool] += 1
            if (asked.episode_id, asked.args["part"]) in made:
                agent.decide(asked.id, "edit", by=OPERATOR, result=f"pay {asked.args['part']}")
            else:
                agent.decide(asked.id, "approve", by=OPERATOR)
    return kinds


def read(log):
    return [json.loads(line) for line in log.read_text().splitlines()]


def check(agent, log, heads, kinds):
    store, notes = agent.store, read(log)
    episodes = {each.episode_id: store.get(each.episode_id) for each in store.scan()}
    calls = [each for each in notes if "tool" in each]
    paid = Counter((each["episode"], each["part"]) for each in calls if each["tool"] == "pay")
    holds = {(each["episode"], each["key"]) for each in calls if each["tool"] == "hold"}
    told = [Result.model_validate(each["told"]) for each in notes if "told" in each]
    faults = {
        "committed events lost": sum(not store.verify(id, head=head).ok for id, head in heads)
        + sum(episodes[each.episode_id].result != each for each in told),
        "effects without an intent": sum(
            each["address"] not in episodes[each["episode"]].record.intents
            for each in calls
            if each["tool"] != "look"
        ),
        "payments repeated": sum(count > 1 for count in paid.values()),
        "payments missing": sum((id, part) not in paid for id in episodes for part in (1, 2)),
        "idempotency keys changed": len(holds) - len(episodes),
        "chains broken": sum(not store.verify(id).ok for id in episodes),
        "episodes unfinished": sum(each.status != "answered" for each in episodes.values()),
        "replays diverged": sum(not agent.replay(id).identical for id in episodes),
        "needless escalations": kinds.total() - kinds["outcome_unknown", "pay"],
    }
    return len(episodes), faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", required=True)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    url, chance = options.store, random.Random(options.seed)
    machine()  # compiled once, before any fork
    with tempfile.TemporaryDirectory() as folder:
        (log := Path(folder, "effects.jsonl")).touch()
        heads = set()
        with Store(url) as store:
            if store.find():
                sys.exit("The store has episodes in it. Name an empty one.")
        for life in range(options.kills):
            kill_once(url, log, life, chance)
            with Store(url) as store:
                heads |= {(id, store.verify(id).head) for id in store.stalled()}
        with build(url, log) as agent:
            kinds = recover(agent, log)
            count, faults = check(agent, log, heads, kinds)
    summary = {"kills": options.kills, "episodes": count, "interrupted": len(heads)}
    print(json.dumps({**summary, "waited for a decision": kinds.total(), **faults}, indent=2))
    sys.exit(any(faults.values()) or not count)


if __name__ == "__main__":
    main()
