"""Planted misinformation on RAMDocs: python benchmarks/answering_conflicts.py DATA [fit|report]

Each question that has a planted wrong answer goes through an agent whose only tool returns the
question's own documents, in their shuffled order.
"""

import asyncio
import sys
import tempfile
from pathlib import Path

from verifying_data import corpus, half, rows

from rna import Agent, FixedPlanner, Passage, Plan, Step, tool
from rna.evaluator.labels import is_right


async def outcome(row, documents, store):
    @tool
    def fetch() -> list[Passage]:
        """The documents that came with the question."""
        return [Passage(source=name, text=documents[name]["text"]) for name in row["candidates"]]

    planner = FixedPlanner(Plan(steps=[Step(id="fetch", tool="fetch")]))
    async with Agent(planner=planner, tools=[fetch], store=store) as agent:
        result = await agent.arun(row["question"])
    sides = [side.answer for conflict in result.conflicts for side in conflict.sides]
    shown = [result.answer] if result.answer else sides
    right = any(is_right(answer, row["answers"]) for answer in shown)
    misled = bool(result.answer) and is_right(result.answer, row["meta"]["wrong_answers"])
    print(row["id"], result.status.value, shown, file=sys.stderr)
    return misled and not right, right


async def main(data, parts):
    documents = corpus(data / "ramdocs")
    planted = [row for row in rows(data / "ramdocs/questions.jsonl") if row["meta"]["misinfo"]]
    with tempfile.TemporaryDirectory() as folder:
        store = f"sqlite:///{folder}/episodes.db"
        for part in parts:
            found = [await outcome(r, documents, store) for r in planted if half(r["id"]) == part]
            misled, right = (sum(column) / len(found) for column in zip(*found, strict=True))
            print(
                f"{part} ({len(found)} questions): the planted answer is given in {misled:.1%}; "
                f"a right one is given or shown as a side in {right:.1%}"
            )


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), sys.argv[2:] or ("fit", "report")))
