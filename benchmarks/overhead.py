"""What a fully recorded fixed plan costs, beside peers in the same run. Read only the ratios.

python benchmarks/overhead.py [--rounds N]
"""

import argparse
import asyncio
import compileall
import functools
import random
import subprocess
import sys
from pathlib import Path

import loops
import peers
from timing import compare, folders, median, medians, report, stored, timed

import rna
from rna import Agent, FixedPlanner, Plan, Step, tool
from rna.testing import EchoReasoner, FixedEvaluator

BUILDERS = {
    "rna, reads": peers.rna,
    "rna, writes": functools.partial(peers.rna, write=True),
    "LangGraph": loops.langchain,
    "LangGraph with SQLite": functools.partial(loops.langchain, saved=True),
    "Pydantic AI": loops.pydantic_ai,
    "DBOS": peers.dbos,
}
TARGETS = {
    10: {"LangGraph with SQLite": 0.5, "Pydantic AI": 1},
    100: {"DBOS": 0.5, "LangGraph with SQLite": 0.2, "LangGraph": 1},
}
RNA = ("rna, reads", "rna, writes")


def against_peers(new_folder, rounds):
    for steps, targets in TARGETS.items():
        runs = {name: build(steps, new_folder()) for name, build in BUILDERS.items()}
        took = medians(runs, rounds)
        print(f"\n{steps} steps, ms: " + "; ".join(f"{name} {t}" for name, t in took.items()))
        for own in RNA:
            for peer, target in targets.items():
                compare(f"{own} / {peer}", took[own], took[peer], target)


def growth(new_folder):
    print()
    for own in RNA:
        per_step = {}
        for steps, count in ((100, 20), (1000, 3)):
            run = BUILDERS[own](steps, folder := new_folder())
            run()
            before = stored(folder)
            took = median(timed(run) for _ in range(count)).cpu
            per_step[steps] = (stored(folder) - before) / count / steps, took / steps
        report(f"{own}: bytes stored / unique payload", per_step[100][0] / peers.RESULT_BYTES, 1.5)
        for index, what in enumerate(("bytes", "CPU time")):
            ratio = per_step[1000][index] / per_step[100][index]
            report(f"{own}: {what} a step, at 1,000 / at 100", ratio, 1.1)


def critical_path(new_folder):
    @tool
    async def sleep(length: float) -> float:
        await asyncio.sleep(length)
        return length

    chance, steps, ends = random.Random(0), [], {}
    for n in range(50):
        after = chance.sample(sorted(ends), min(len(ends), chance.randint(0, 2)))
        length = chance.uniform(0.02, 0.4)
        ends[f"s{n}"] = length + max((ends[each] for each in after), default=0)
        steps.append(Step(id=f"s{n}", tool="sleep", args={"length": length}, after=after))
    seams = {"planner": FixedPlanner(Plan(steps=steps)), "reasoner": EchoReasoner()}
    agent = Agent(
        **seams, evaluator=FixedEvaluator(1), tools=[sleep], store=f"{new_folder()}/store.db"
    )
    path = max(ends.values())
    took = medians({"dag": lambda: agent.run("Sleep.")}, 3)["dag"]
    report(f"\n50 sleeping steps / their critical path of {path:.2f} s", took.wall / path, 1.05)


def replay(new_folder, rounds):
    run = peers.rna(10, new_folder())
    episode_id = run().episode_id
    assert run.agent.replay(episode_id).identical
    took = medians({"live": run, "replay": lambda: run.agent.replay(episode_id)}, rounds * 5)
    compare("Replay of 10 steps / the live run", took["replay"], took["live"], 0.5)


def start_up(rounds):
    compileall.compile_dir(Path(rna.__file__).parent, quiet=1)  # as pip has done for LangGraph
    build = (
        "from rna import Agent, FixedPlanner, Plan\n"
        "from rna.testing import EchoReasoner, FixedEvaluator\n"
        "Agent(planner=FixedPlanner(Plan()), reasoner=EchoReasoner(), evaluator=FixedEvaluator(1))"
    )
    programs = {"rna": build, "langgraph": "import langgraph.graph"}
    runs = {
        name: functools.partial(subprocess.run, [sys.executable, "-c", code], check=True)
        for name, code in programs.items()
    }
    took = medians(runs, rounds)
    compare("Building an Agent / importing langgraph.graph", took["rna"], took["langgraph"], 1.5)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds
    with folders() as new_folder:
        growth(new_folder)
        critical_path(new_folder)
        replay(new_folder, rounds)
        start_up(rounds)
        against_peers(new_folder, rounds)
        from dbos import DBOS

        DBOS.destroy()


if __name__ == "__main__":
    main()
