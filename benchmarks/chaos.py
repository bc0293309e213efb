"""Kills, pauses and silences a writing workload at random points. Nothing may be lost or hang.

    python benchmarks/chaos.py --store URL --kills 200 --pauses 20 --silences 20

Connections can be silenced only on a PostgreSQL server on this machine.

The workload is runs and conversations in turn, unless --only names one. A conversation is streamed,
and its client retries a message that got no reply, a confirming "yes" included.

The store must be empty. Effects are counted in a plain file, outside rna.
"""

import argparse
import asyncio
import contextlib
import functools
import gc
import itertools
import json
import random
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import chaos_faults
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk

from rna import Agent, Principal, Store, ToolContext, tool
from rna.contracts.result import Result
from rna.contracts.updates import Said
from rna.errors import BusyError, StoreError
from rna.memory.conversations import Conversations
from rna.testing import EchoReasoner, FixedEvaluator, ScriptedModel

CLERK = Principal(id="clerk", scopes={"pay"})
OPERATOR = Principal(id="operator", scopes={"escalations:decide"})
WORKLOADS = ("runs", "conversations")
LEASE_SECONDS, STORE_SECONDS = 0.5, 2
PLAN = {
    "steps": [
        {"id": "look", "tool": "look"},
        {"id": "hold", "tool": "hold", "after": ["look"]},
        {"id": "quote", "tool": "quote", "after": ["look"]},
        {"id": "pay", "tool": "pay", "args": {"part": 1}, "after": ["hold"]},
        {"id": "rest", "tool": "pay", "args": {"part": 2}, "after": ["pay", "quote"]},
    ]
}
MESSAGES = ("Pay the bill.", "yes")
REPLY = "I found the bill. It has been paid. Nothing is left to pay."
THREAD = ["user", "calls", "result", "confirmation", "confirmation", "calls", "result", "reply"]


class Talker(ScriptedModel):
    """Looks, pays, and then says so a word at a time."""

    async def _astream(self, messages, *args, **kwargs):
        message = self._generate(messages).generations[0].message
        if message.tool_calls:
            yield ChatGenerationChunk(message=AIMessageChunk("", tool_calls=message.tool_calls))
        for word in re.findall(r"\s*\S+", message.text):
            yield ChatGenerationChunk(message=AIMessageChunk(word))
            await asyncio.sleep(random.random() / 200)


def next_message(messages):
    results = sum(each.type == "tool" for each in messages)
    return (Talker.calls("look"), Talker.calls("pay", part=1), REPLY)[results]


def note(log, **facts):
    with log.open("a") as file:
        file.write(json.dumps(facts) + "\n")


def build(url, log, workload):
    def acting(name, **terms):
        async def act(context: ToolContext, part: int = 0) -> str:
            await asyncio.sleep(random.random() / 500)
            where = {"episode": context.episode_id, "address": context.record.address}
            note(log, tool=name, part=part, key=context.idempotency_key, **where)
            await asyncio.sleep(random.random() / 500)
            return f"{name} {part}"

        return tool(act, name=name, **terms)

    store = Store(url, lease_seconds=LEASE_SECONDS, timeout=STORE_SECONDS)
    write = {"effect": "write", "scopes": {"pay"}}
    if workload == "conversations":
        tools = [acting("look", trusted=True), acting("pay", confirm=True, **write)]
        model = Talker([next_message] * 10_000)
        return Agent(model, evaluator=FixedEvaluator(1), tools=tools, store=store, name=workload)
    tools = [
        acting("look"),
        acting("quote", cost="0.01"),
        acting("hold", idempotent=True, **write),
        acting("pay", **write),
    ]
    seams = {"reasoner": EchoReasoner(), "evaluator": FixedEvaluator(1)}
    return Agent(ScriptedModel([PLAN] * 10_000), **seams, tools=tools, store=store, name=workload)


def work(url, log, life, workload):
    """Runs in the child until it is killed. Recovery is part of it, so that is killed too."""
    agent, numbers = build(url, log, workload), itertools.count()
    while True:
        # After a pause or a silence, a client tries again.
        with contextlib.suppress(BusyError, StoreError):
            if workload == "conversations":
                converse(agent, log, until=sys.maxsize)
            resume_stalled(agent)
            for number in numbers:
                result = agent.run("Pay.", principal=CLERK, episode_id=f"e-{life}-{number}")
                note(log, told=result.model_dump(mode="json"))


def resume_stalled(agent):
    for episode_id in agent.store.stalled(agent.name):
        agent.resume(episode_id)


def rescue(url, log, workload):
    time.sleep(LEASE_SECONDS * 1.2)
    with contextlib.suppress(BusyError):  # on SQLite, the stopped process may have woken
        resume_stalled(build(url, log, workload))


def replies(log):
    with log.open() as file:
        return [json.loads(line) for line in file if line.startswith('{"sentences"')]


def converse(agent, log, until):
    """Sends each message that has no reply yet, under the id that it had the first time."""
    for number in range(len(replies(log)), until):
        thread, text = f"t-{number // len(MESSAGES)}", MESSAGES[number % len(MESSAGES)]
        options = {"principal": CLERK, "thread": thread, "episode_id": f"m-{number}"}
        sentences = []
        for update in agent.stream({"messages": text}, **options):
            if isinstance(update, Said):
                sentences.append(update.text)
                note(log, heard=update.text)
        note(log, sentences=sentences, reply=update.reply)


def recover(agent, log):
    """Resume, then answer each unknown outcome from the outside log, as an operator would."""
    if agent.name == "conversations":  # the client finishes the one that it was in
        converse(agent, log, until=(len(replies(log)) // len(MESSAGES) + 1) * len(MESSAGES))
    resume_stalled(agent)
    made = {
        (each.get("episode"), each.get("part")) for each in read(log) if each.get("tool") == "pay"
    }
    kinds = Counter()
    own = {each.episode_id for each in agent.store.scan(agent=agent.name)}
    while waiting := [e for e in agent.store.escalations(limit=10_000) if e.episode_id in own]:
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
    episodes = {e.episode_id: store.get(e.episode_id) for e in store.scan(agent=agent.name)}
    calls = [each for each in notes if "tool" in each and each["episode"] in episodes]
    paid = Counter((each["episode"], each["part"]) for each in calls if each["tool"] == "pay")
    talks = agent.name == "conversations"
    parts = (1,) if talks else (1, 2)
    faults = Counter(
        {
            "committed events lost": sum(not store.verify(id, head=head).ok for id, head in heads),
            "effects without an intent": sum(
                each["address"] not in episodes[each["episode"]].record.intents
                for each in calls
                if each["tool"] != "look"
            ),
            "payments repeated": sum(count > 1 for count in paid.values()),
            "payments missing": sum((id, part) not in paid for id in episodes for part in parts),
            "chains broken": sum(not store.verify(id).ok for id in episodes),
            "episodes unfinished": sum(each.status != "answered" for each in episodes.values()),
            "replays diverged": sum(not agent.replay(id).identical for id in episodes),
            "needless escalations": kinds.total() - kinds["outcome_unknown", "pay"],
        }
    )
    faults.update(faults_of_turns(store, episodes, log) if talks else faults_of_runs(episodes, log))
    return len(episodes), faults


def faults_of_runs(episodes, log):
    notes = read(log)
    holds = {(each["episode"], each["key"]) for each in notes if each.get("tool") == "hold"}
    told = [Result.model_validate(each["told"]) for each in notes if "told" in each]
    return {
        "committed events lost": sum(episodes[each.episode_id].result != each for each in told),
        "idempotency keys changed": len(holds) - len(episodes),
    }


def faults_of_turns(store, episodes, log):
    threads = [Conversations(store).history(each.thread, CLERK) for each in episodes.values()]
    decided = [store.escalations(pending=False, episode_id=id) for id in episodes]
    answers = [[e.decision.message for e in each if e.kind == "confirmation"] for each in decided]
    return {
        "messages with an episode too many": len(episodes) - len(replies(log)) // len(MESSAGES),
        "writes not confirmed exactly once": sum(each != ["yes"] for each in answers),
        "threads not remembered exactly once": sum(
            sorted(item.role for item in each) != sorted(THREAD) for each in threads
        ),
        "replies changed": sum(each.result.reply != REPLY for each in episodes.values()),
        "streams unlike their reply": sum(
            "".join(each["sentences"]) != each["reply"] for each in replies(log)
        ),
    }


def warm_up(folder):
    """Runs each workload once, so that no child spends its short life on imports and compiling."""
    (log := Path(folder, "warm-up.jsonl")).touch()
    for workload in WORKLOADS:
        with build(f"{folder}/warm-up.db", log, workload) as agent, agent.store:
            if workload == "conversations":
                converse(agent, log, until=len(MESSAGES))
            else:
                agent.run("Pay.", principal=CLERK)
    gc.freeze()  # or each child's first collection would copy the whole heap


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", required=True)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--pauses", type=int, default=0)
    parser.add_argument("--silences", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=WORKLOADS)
    options = parser.parse_args()
    workloads = [options.only] if options.only else WORKLOADS
    url, chance = options.store, random.Random(options.seed)
    if options.silences and not chaos_faults.can_be_silenced(url):
        parser.error("--silences needs a PostgreSQL server on this machine.")
    counts = {name: getattr(options, f"{name}s") for name in ("kill", "pause", "silence")}
    planned = [getattr(chaos_faults, name) for name in Counter(counts).elements()]
    chance.shuffle(planned)
    with tempfile.TemporaryDirectory() as folder:
        warm_up(folder)
        (log := Path(folder, "effects.jsonl")).touch()
        heads = {workload: set() for workload in workloads}
        with Store(url) as store:
            if store.find():
                sys.exit("The store has episodes in it. Name an empty one.")
        hung = 0
        for life, fault in enumerate(planned):
            workload = workloads[life % len(workloads)]
            working = functools.partial(work, log=log, life=life, workload=workload)
            hung += fault(url, working, functools.partial(rescue, url, log, workload), log, chance)
            if (life + 1) % 100 == 0:
                print(f"{life + 1} faults, {hung} hung", file=sys.stderr)
            with Store(url) as store:
                heads[workload] |= {(id, store.verify(id).head) for id in store.stalled(workload)}
        report = {**{f"{name}s": count for name, count in counts.items()}, "hung": hung}
        failed = bool(hung)
        for workload in workloads:
            with build(url, log, workload) as agent, agent.store:
                kinds = recover(agent, log)
                count, faults = check(agent, log, heads[workload], kinds)
            summary = {"episodes": count, "interrupted": len(heads[workload])}
            report[workload] = {**summary, "waited for a decision": kinds.total(), **faults}
            failed |= any(faults.values()) or not count
    print(json.dumps(report, indent=2))
    sys.exit(failed)


if __name__ == "__main__":
    main()
