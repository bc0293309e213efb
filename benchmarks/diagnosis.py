"""Diagnosis of planted faults: python benchmarks/diagnosis.py DATA WORK [--part fit] [--forks]

SQuAD 2's articles are split in two, and the figure comes from the "report" half. WORK keeps the
index and the episodes, so a second run only diagnoses.
"""

import argparse
import json
import random
import time
from collections import Counter
from pathlib import Path

from diagnosis_faults import STAGES, agent_with, index, plant
from verifying_data import corpus, half, rows

from rna import Knowledge, Store


def planted(data, work, part, each, seed, store):
    documents, path = corpus(data), work / f"planted-{part}-{seed}.jsonl"
    questions = [
        row
        for row in rows(data / "questions.jsonl")
        if row["answers"] and half(documents[row["relevant"][0]]["title"]) == part
    ]
    random.Random(seed).shuffle(questions)
    path.touch()
    done = rows(path)
    for n in range(done[-1]["n"] + 1 if done else 0, 3 * len(questions)):
        counts = Counter(one["stage"] for one in done)
        if counts[stage := min(STAGES, key=counts.__getitem__)] >= each:
            break
        row, other = questions[n % len(questions)], random.Random(n).choice(questions)
        if any((one["stage"], one["id"]) == (stage, row["id"]) for one in done):
            continue
        if episode := plant(stage, row, other, documents, work / "index", store):
            done.append({**row, "n": n, "stage": stage, "episode": episode})
            with path.open("a") as kept:
                print(json.dumps(done[-1]), file=kept)
    return done


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--part", choices=("fit", "report"), default="report")
    parser.add_argument("--each", type=int, default=20, help="episodes for each fault")
    parser.add_argument("--seed", type=int, default=1, help="which question gets which fault")
    parser.add_argument("--forks", action="store_true", help="also give diagnose the agent")
    given = parser.parse_args()
    data, folder, store = (
        given.data / "squad2",
        given.work / "index",
        Store(given.work / "store.db"),
    )
    Knowledge(folder).add(data / "corpus.jsonl")
    cases = planted(data, given.work, given.part, given.each, given.seed, store)

    from rna.evals import diagnose

    named, began = Counter(), time.perf_counter()
    for case in cases:
        stage, gold = case["stage"], case["relevant"][0]
        found = diagnose(
            store.get(case["episode"]),
            case["answers"][0],
            knowledge=index(folder, gold if stage == "corpus" else None),
            agent=agent_with(stage, gold, folder, store) if given.forks else None,
        )
        named[stage, found.stage] += 1
        if given.part == "fit" and found.stage != stage:
            print(f"{stage}: {case['question']} {case['answers'][0]}\n{found}\n", flush=True)
    print(f"{'planted':10}", *(f"{stage!s:>10}" for stage in (*STAGES, None)))
    for stage in STAGES:
        print(f"{stage:10}", *(f"{named[stage, said]:10}" for said in (*STAGES, None)))
    right = sum(named[pair] for pair in zip(STAGES, STAGES, strict=True))
    print(f"{right} of {len(cases)} right, {(time.perf_counter() - began) / len(cases):.1f} s each")


if __name__ == "__main__":
    main()
