"""Measures `Guard` in ``create_agent``: python benchmarks/guard.py DATA

DATA holds tau-airline/. Each rewarded conversation is played with and without a guard. The model
and the tools give what was recorded and the evaluator passes everything, so any difference is the
guard's own doing. Each episode is then replayed, with no code and against the graph.

Overhead is the CPU time of the whole process, over every eighth conversation, with the set-ups
taking turns. Building the graphs is not counted.
"""

import json
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from playback import CUSTOMER, Recording

from rna import Store, tool
from rna.langchain import Guard
from rna.runtime import replay_episode, wait_for
from rna.testing import FixedEvaluator


class Application:
    def __init__(self, specs, instructions, saver=None, store=None, gating=False):
        self.recording, self.saves = None, saver is not None
        self.model = Recording([{"role": "user"}]).model()
        tools = list(map(self._tool, specs))
        declared = [
            tool(each, effect=spec["effect"], scopes={"airline"}, trusted=True)
            for each, spec in zip(tools, specs, strict=True)
        ]
        gate = {"tools": declared, "evaluator": FixedEvaluator(1)} if gating else {}
        self.guard = store and Guard(store=store, **gate)
        self.graph = create_agent(
            self.model,
            tools,
            system_prompt=instructions,
            middleware=[self.guard] if store else [],
            checkpointer=saver,
        )

    def _tool(self, spec):
        def recorded(**args):
            self.recording.made.append((spec["name"], args))
            return next(
                result["content"]
                for call, result in self.recording.results
                if (call["name"], call["args"]) == (spec["name"], args)
            )

        about = {"name": spec["name"], "description": spec["description"]}
        return StructuredTool(**about, args_schema=spec["parameters"], func=recorded)

    def play(self, row):
        """What the model was sent, the calls made and the conversation; and the episodes."""
        self.recording = Recording(row["messages"])
        self.model.prompts.clear()
        self.model._replies = self.recording.model()._replies
        config = {"configurable": {"thread_id": row["id"], "principal": CUSTOMER}}
        said, episodes = [], []
        for text in self.recording.questions():
            earlier = [] if self.saves else said
            output = self.graph.invoke({"messages": [*earlier, ("user", text)]}, config)
            said = output["messages"]
            episodes.append(output.get("rna_episode_id"))
        return (list(map(plain, self.model.prompts)), self.recording.made, plain(said)), episodes

    def replays(self, episode_id):
        before = len(self.model.prompts), len(self.recording.made)
        offline = wait_for(replay_episode(self.guard.store.get(episode_id))).identical
        against = self.guard.replay(self.graph, episode_id).identical
        quiet = before == (len(self.model.prompts), len(self.recording.made))
        return {"replay with no code": offline and quiet, "replay in the graph": against and quiet}


def plain(messages):
    return [(each.type, each.content, getattr(each, "tool_calls", None)) for each in messages]


def compare(rows, build, store):
    bare, guarded = build(), build(InMemorySaver(), store, gating=True)
    totals = Counter()
    for row in rows:
        played, episodes = guarded.play(row)
        if not (same := played == bare.play(row)[0]):
            print(f"  {row['id']} plays differently")
        totals.update({"conversations": 1, "play the same": same, "episodes": len(episodes)})
        for episode_id in episodes:
            totals.update(guarded.replays(episode_id))
    for name, count in totals.items():
        print(f"{count:5d} {name}")
    replayed = min(totals["replay with no code"], totals["replay in the graph"])
    return totals["play the same"] == len(rows) and replayed == totals["episodes"]


def overhead(rows, build, home):
    def saver(name):
        return SqliteSaver(sqlite3.connect(Path(home, name), check_same_thread=False))

    setups = {
        "create_agent": build(),
        "with SqliteSaver": build(saver("a.db")),
        "with Guard()": build(None, Store(Path(home, "b.db"))),
        "with SqliteSaver and Guard()": build(saver("c.db"), Store(Path(home, "d.db"))),
        "with SqliteSaver and a gating Guard": build(
            saver("e.db"), Store(Path(home, "f.db")), gating=True
        ),
    }
    seconds, calls = Counter(), Counter()
    for number, row in enumerate(rows):
        for name, application in setups.items():
            began = time.process_time()
            (prompts, made, _), _ = application.play(row)
            if number:  # the first conversation warms everything up
                seconds[name] += time.process_time() - began
                calls[name] += len(prompts) + len(made)
    print(f"CPU time for each of {calls['create_agent']} model and tool calls")
    for name, spent in seconds.items():
        ratio = spent / seconds["create_agent"]
        print(f"{1000 * spent / calls[name]:6.2f} ms {ratio:5.1f}x {name}")


def main(data, only=None):
    folder = Path(data, "tau-airline")
    rows = map(json.loads, (folder / "trajectories.jsonl").read_text().splitlines())
    rewarded = [row for row in rows if row["meta"]["reward"] == 1]
    specs = json.loads((folder / "tools.json").read_text())
    instructions = (folder / "policy.md").read_text()

    def build(*args, **options):
        return Application(specs, instructions, *args, **options)

    with tempfile.TemporaryDirectory() as home, Store(Path(home, "episodes.db")) as store:
        passed = only == "overhead" or compare(rewarded, build, store)
        overhead(rewarded[::8], build, home)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
