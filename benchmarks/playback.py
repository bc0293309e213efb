"""Plays recorded conversations back through Agent.chat: python benchmarks/playback.py DATA

DATA holds tau-airline/. In each rewarded conversation the model and the tools give what was
recorded, and the evaluator passes everything, so any difference is rna's own doing.

tau-bench ends a conversation when it is handed to a person, so that tool is declared with
return_direct, and its result is the last reply.
"""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

from langchain_core.messages import AIMessage
from langchain_core.tools import StructuredTool

from rna import Agent, Policy, Principal, Store, tool
from rna.testing import FixedEvaluator, ScriptedModel

CUSTOMER = Principal(id="customer", scopes={"airline"})
HAND_OVER = "transfer_to_human_agents"
STOP = "###STOP###"
"""How the simulated user ends a conversation. It gets no reply."""


def calls_of(message):
    return [
        {"id": each["id"], "name": each["function"]["name"], "args": arguments(each)}
        for each in message.get("tool_calls") or ()
    ]


def arguments(call):
    return json.loads(call["function"]["arguments"])


class Recording:
    """One conversation. It answers for the model and for the tools, and notes what they did."""

    def __init__(self, messages):
        self.messages = messages
        self.spoken = [at for at, each in enumerate(messages) if each["role"] == "assistant"]
        self.handed_over = messages[-1]["role"] == "tool"
        self.results, self.made = [], []

    def model(self):
        return ScriptedModel([lambda _, at=at: self._speak(at) for at in self.spoken])

    def _speak(self, at):
        calls = calls_of(self.messages[at])
        self.results = list(zip(calls, self.messages[at + 1 :], strict=False))
        return AIMessage(self.messages[at]["content"] or "", tool_calls=calls)

    def langchain_tool(self, spec):
        async def recorded(**args):
            self.made.append((spec["name"], args))
            return next(
                result["content"]
                for call, result in self.results
                if (call["name"], call["args"]) == (spec["name"], args)
            )

        return StructuredTool(
            name=spec["name"],
            description=spec["description"],
            args_schema=spec["parameters"],
            coroutine=recorded,
            return_direct=spec["name"] == HAND_OVER,
        )

    def tool(self, spec, trusted):
        imported = self.langchain_tool(spec)
        return tool(imported, effect=spec["effect"], scopes={"airline"}, trusted=trusted)

    def calls(self):
        return [(c["name"], c["args"]) for each in self.messages for c in calls_of(each)]

    def questions(self):
        said = (each["content"] for each in self.messages if each["role"] == "user")
        return [text for text in said if STOP not in text]

    def replies(self):
        said = (self.messages[at] for at in self.spoken)
        last = self.messages[-1:] if self.handed_over else []
        return [each["content"] for each in (*said, *last) if not calls_of(each)]


def play(messages, specs, instructions, store, thread, trusted):
    """The checks that this conversation passed, and its counts."""
    recording = Recording(messages)
    model = recording.model()
    agent = Agent(
        model,
        tools=[recording.tool(spec, trusted) for spec in specs],
        instructions=instructions,
        evaluator=FixedEvaluator(1),
        store=store,
        **{} if trusted else {"policy": Policy(untrusted="confirm")},
    )
    turns, asked = [], []
    for text in recording.questions():
        turn = agent.chat(text, principal=CUSTOMER, thread=thread)
        asked += (each.kind for each in turn.escalations)
        while {each.kind for each in turn.escalations} == {"confirmation"}:
            turn = agent.chat("yes", principal=CUSTOMER, thread=thread)
            asked += (each.kind for each in turn.escalations)
        turns.append(turn)
    writers = {spec["name"] for spec in specs if spec["effect"] == "write"}
    made, recorded = (
        [call for call in calls if call[0] in writers]
        for calls in (recording.made, recording.calls())
    )
    checks = {
        "make the same writes": made == recorded,
        "give the same replies": [turn.reply for turn in turns] == recording.replies(),
        "need no reviewer": set(asked) <= (set() if trusted else {"confirmation"}),
        "replay identically": all(agent.replay(turn.episode_id).identical for turn in turns),
        "make no more model calls": len(model.prompts) <= len(recording.spoken),
    }
    counts = {
        "turns": len(turns),
        "writes recorded": len(recorded),
        "writes made": len(made),
        "confirmations": asked.count("confirmation"),
        "model calls recorded": len(recording.spoken),
        "model calls made": len(model.prompts),
        "hand-overs": recording.handed_over,
    }
    return checks, counts


def main(data):
    folder = Path(data, "tau-airline")
    rows = map(json.loads, (folder / "trajectories.jsonl").read_text().splitlines())
    rewarded = [row for row in rows if row["meta"]["reward"] == 1]
    specs = json.loads((folder / "tools.json").read_text())
    instructions = (folder / "policy.md").read_text()
    all_passed = True
    for trusted, mode in ((True, "Trusted tools"), (False, 'Policy(untrusted="confirm")')):
        passed, totals = Counter(), Counter()
        print(f"{mode}: {len(rewarded)} conversations")
        with tempfile.TemporaryDirectory() as home, Store(Path(home, "episodes.db")) as store:
            for row in rewarded:
                checks, counts = play(
                    row["messages"], specs, instructions, store, row["id"], trusted
                )
                passed.update({name: int(held) for name, held in checks.items()})
                totals.update(counts)
                if missed := [name for name, held in checks.items() if not held]:
                    all_passed = False
                    print(f"  {row['id']} does not: {'; '.join(missed)}")
        for name, count in (*passed.items(), *totals.items()):
            print(f"  {count:4d} {name}")
    return 0 if all_passed else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
