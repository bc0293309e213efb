"""What a conversation costs in rna, beside peers that do the same work in the same run.

python benchmarks/conversation.py [DATA] [--rounds N] [--only PART] [--chat-tokens N]

DATA holds tau-airline/, for the prompt's stability. Only the ratios mean anything.
"""

import argparse
import asyncio
import functools
import itertools
import json
import os
import time
from pathlib import Path

import loops
import playback
from langchain_core.messages import AIMessageChunk, convert_to_openai_messages
from langchain_core.outputs import ChatGenerationChunk
from peers import CALLER, RESULT_BYTES
from timing import compare, folders, median, medians, report, stored, timed

from rna import Agent, Memory
from rna.contracts.updates import Said
from rna.testing import FixedEvaluator

BUILDERS = {
    "rna": loops.rna,
    "create_agent": loops.langchain,
    "create_agent with SQLite": functools.partial(loops.langchain, saved=True),
    "Pydantic AI": loops.pydantic_ai,
    "OpenAI Agents SDK": loops.openai_agents,
}
TARGETS = {
    10: {"create_agent with SQLite": 1},
    100: {"create_agent": 1, "create_agent with SQLite": 0.3},
}
FIVE_SENTENCES = " ".join(
    f"The {place} parcel of your order left our warehouse on Monday morning."
    for place in ("first", "second", "third", "fourth", "fifth")
)


def against_peers(new_folder, rounds):
    for steps, targets in TARGETS.items():
        runs = {name: build(steps, new_folder()) for name, build in BUILDERS.items()}
        took = medians(runs, rounds)
        print(f"{steps} steps, ms: " + "; ".join(f"{name} {t}" for name, t in took.items()))
        for peer, target in targets.items():
            compare(f"rna / {peer}", took["rna"], took[peer], target)


def bytes_stored(new_folder):
    def per_step(build, steps, count):
        run = build(steps, folder := new_folder())
        run()
        before = stored(folder)
        for _ in range(count):
            run()
        return (stored(folder) - before) / count / steps

    short, long = per_step(loops.rna, 100, 4), per_step(loops.rna, 400, 1)
    report("Bytes stored at 100 steps / unique payload", short / RESULT_BYTES, 2)
    report("Bytes a step, at 400 steps / at 100", long / short, 1.1)
    saved = per_step(BUILDERS["create_agent with SQLite"], 100, 1)
    print(f"create_agent with SQLite stores {saved / RESULT_BYTES:.0f} times the payload")


def long_thread(new_folder, tokens):
    """Each turn makes one tool call. Turns 16 to 24 and 196 to 204 are taken alternately."""
    threads = {}
    for middle in (20, 200):
        run = loops.rna(1, folder := new_folder(), memory=Memory(chat_tokens=tokens))
        turn = functools.partial(run, thread="t")
        for _ in range(middle - 5):
            turn()
        threads[middle] = turn, folder, stored(folder)
    times = [[timed(turn) for turn, _, _ in threads.values()] for _ in range(9)]
    early, late = map(median, zip(*times, strict=True))
    first, last = ((stored(folder) - before) / 9 for _, folder, before in threads.values())
    print(f"A thread that recalls {tokens:,} tokens")
    print(f"Turn 20: {early} ms, {first:,.0f} bytes. Turn 200: {late} ms, {last:,.0f} bytes")
    compare("Time of turn 200 / turn 20", late, early, 2)
    report("Bytes stored by turn 200 / turn 20", last / first, 2)


def uncached_bytes(prompts):
    """The bytes of each request that follow what it shares with the one before."""
    texts = ["", *(json.dumps(convert_to_openai_messages(each)) for each in prompts)]
    shared = map(os.path.commonprefix, itertools.pairwise(texts))
    return sum(map(len, texts)) - sum(map(len, shared))


def prompt_stability(new_folder, data):
    """Both are given the recorded model's messages and the recorded tool results."""
    from langchain.agents import create_agent

    folder = Path(data, "tau-airline")
    rows = map(json.loads, (folder / "trajectories.jsonl").read_text().splitlines())
    specs = json.loads((folder / "tools.json").read_text())
    policy = (folder / "policy.md").read_text()
    own = theirs = 0
    for row in (each for each in rows if each["meta"]["reward"] == 1):
        recording = playback.Recording(row["messages"])
        agent = Agent(
            model := recording.model(),
            tools=[recording.tool(spec, True) for spec in specs],
            instructions=policy,
            evaluator=FixedEvaluator(1),
            store=f"{new_folder()}/store.db",
        )
        for text in recording.questions():
            agent.chat(text, principal=playback.CUSTOMER, thread="t")
        tools = [recording.langchain_tool(spec) for spec in specs]
        graph, messages = create_agent(peer := recording.model(), tools, system_prompt=policy), []
        for text in recording.questions():
            state = asyncio.run(graph.ainvoke({"messages": [*messages, ("user", text)]}))
            messages = state["messages"]
        assert len(model.prompts) == len(peer.prompts)
        own, theirs = own + uncached_bytes(model.prompts), theirs + uncached_bytes(peer.prompts)
    print(f"Prompt bytes that no cache could hold: rna {own:,}, create_agent {theirs:,}")
    report("rna / create_agent", own / theirs, 1.1)


def first_sentence(new_folder):
    """The model writes 20 words a second, and each check of a sentence takes 200 ms."""
    words, written = FIVE_SENTENCES.split(" "), []

    class Slow(loops.Looping):
        async def _astream(self, *args, **kwargs):
            for word in words:
                await asyncio.sleep(0.05)
                written.append(word)
                yield ChatGenerationChunk(message=AIMessageChunk(f"{word} "))

    class Checker(FixedEvaluator):
        async def evaluate(self, request, context):
            await asyncio.sleep(0.2)
            return await super().evaluate(request, context)

    agent = Agent(Slow(steps=0), evaluator=Checker(1), store=f"{new_folder()}/store.db")
    began, updates = time.perf_counter(), agent.stream({"messages": "Where?"}, principal=CALLER)
    sent = [(len(written), time.perf_counter()) for each in updates if isinstance(each, Said)]
    print(f"The first of {len(sent)} sentences came after {sent[0][1] - began:.2f} s")
    report("Share of the reply that was written by then", sent[0][0] / len(words), 0.5)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--only", choices=["peers", "bytes", "thread", "prompt", "stream"])
    parser.add_argument("--chat-tokens", type=int, default=Memory().chat_tokens)
    given = parser.parse_args()
    parts = {
        "peers": functools.partial(against_peers, rounds=given.rounds),
        "bytes": bytes_stored,
        "thread": functools.partial(long_thread, tokens=given.chat_tokens),
        "prompt": given.data and functools.partial(prompt_stability, data=given.data),
        "stream": first_sentence,
    }
    with folders() as new_folder:
        for name, part in parts.items():
            if part and given.only in (None, name):
                part(new_folder)
                print()


if __name__ == "__main__":
    main()
