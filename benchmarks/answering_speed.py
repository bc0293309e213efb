"""Processor time and memory of a question, against another checkout of rna, in one run.

    git worktree add ../release 0f8c363
    python benchmarks/answering_speed.py DATA ../release

The other checkout runs in float32, and release 0.1 needs torch. Each side has its own process and
index, and they take turns at each question, so that a busy machine weighs on both alike.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from verifying_data import rows

SETS = {"squad2": "corpus.jsonl", "handbook": "docs"}


def serve(documents):
    from rna import Agent, Knowledge

    with tempfile.TemporaryDirectory() as folder:
        knowledge = Knowledge(folder)
        knowledge.add(documents)
        agent = Agent(tools=[knowledge.as_tool()], store="sqlite://")
        for question in sys.stdin:
            began = time.process_time()
            agent.run(json.loads(question))
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
            print(json.dumps([time.process_time() - began, peak]), flush=True)


def side(checkout, documents, **settings):
    command = [sys.executable, __file__, "--serve", documents]
    settings = {**os.environ, "PYTHONPATH": str(checkout.resolve()), **settings}
    return subprocess.Popen(
        command, env=settings, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )


def ask(process, question):
    print(json.dumps(question), file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("other", type=Path)
    parser.add_argument("--questions", type=int, default=20)
    options = parser.parse_args()
    for name, source in SETS.items():
        documents = options.data / name / source
        asked = [row["question"] for row in rows(options.data / name / "questions.jsonl")]
        with (
            side(Path(__file__).parents[1], documents) as ours,
            side(options.other, documents, RNA_PRECISION="float32") as theirs,
        ):
            pairs = [(ask(ours, q), ask(theirs, q)) for q in asked[: options.questions + 4]]
        # The first questions load the models.
        mine, other = (sum(pair[n][0] for pair in pairs[4:]) / len(pairs[4:]) for n in (0, 1))
        print(
            f"{name}: {mine:.2f} s a question against {other:.2f} s ({mine / other:.2f}); "
            f"peak memory {pairs[-1][0][1]:.2f} GiB against {pairs[-1][1][1]:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    serve(sys.argv[2]) if sys.argv[1:2] == ["--serve"] else main()
