"""Keyless answers with the default precision, against the same models in fp32.

    python benchmarks/answering_speed.py DATA [--questions N]

Both sides keep rna's batching and early exits, so only the precision differs.
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from verifying_data import rows

from rna import Agent, Knowledge


def answer(folder, questions, precision):
    if precision:
        os.environ["RNA_PRECISION"] = precision
    agent = Agent(tools=[Knowledge(folder).as_tool()], store="sqlite://")
    for question in questions[:2]:  # loads the models
        agent.run(question)
    began = time.perf_counter()
    answers = [agent.run(question).answer for question in questions[2:]]
    return (time.perf_counter() - began) / len(answers), answers


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--questions", type=int, default=20)
    options = parser.parse_args()
    asked = rows(options.data / "squad2" / "questions.jsonl")[: options.questions + 2]
    questions, measured = [row["question"] for row in asked], {}
    with tempfile.TemporaryDirectory() as folder:
        Knowledge(folder).add(options.data / "squad2" / "corpus.jsonl")
        for precision in (None, "float32"):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                measured[precision] = pool.submit(answer, folder, questions, precision).result()
    (quick, ours), (plain, theirs) = measured.values()
    same = sum(one == other for one, other in zip(ours, theirs, strict=True))
    print(f"{quick:.2f} s each against {plain:.2f} s in fp32: {plain / quick:.2f} times the speed")
    print(f"The same answer, or none, on {same} of {len(ours)}")


if __name__ == "__main__":
    main()
