"""Answering SQuAD 2: python benchmarks/answering.py DATA RESULTS

RESULTS is what these printed, under the same RNA_HOME:

    rna index DATA/squad2/corpus.jsonl
    rna ask --batch DATA/squad2/questions.jsonl --json > RESULTS
"""

import random
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

from verifying_data import auc, corpus, half, rows

from rna import Result, Store
from rna.evaluator.calibration import Label, TooFewLabels, calibrate
from rna.evaluator.labels import is_right, judged_drafts, label

SPLITS, MAX_ERROR, CONFIDENCE = 200, 0.2, 0.9


@dataclass
class Asked:
    answers: list[str]
    part: str
    result: Result
    label: Label
    first: tuple | None
    """The first draft, and its verdict."""


def headline(name, asked):
    answerable = [one for one in asked if one.answers]
    given = [is_right(one.result.answer, one.answers) for one in asked if one.result.answer]
    stopped = [one for one in answerable if one.result.conflicts and not one.result.answer]
    traces = [one.result.trace.completeness for one in asked if one.result.answer]
    print(
        f"{name}: {len(asked)} questions, yield {sum(given) / len(answerable):.3f}, "
        f"confident-wrong {1 - sum(given) / len(given):.1%}, "
        f"stopped by a conflict {len(stopped) / len(answerable):.1%}, "
        f"escalated {sum(one.result.status == 'escalated' for one in asked) / len(asked):.1%}, "
        f"trace completeness {statistics.mean(traces):.1%}"
    )


def risk_and_coverage(name, asked):
    drafts = [(*one.first, one.answers) for one in asked if one.first]
    right = [is_right(draft.answer, answers) for draft, _, answers in drafts]
    signals = {
        "evaluator": [verdict.score for _, verdict, _ in drafts],
        "reader": [draft.confidence or 0 for draft, _, _ in drafts],
    }
    print(f"{name}: {len(right)} first drafts, {sum(right)} right. Error at each coverage:")
    for signal, scores in signals.items():
        ranked = [right[n] for n in sorted(range(len(right)), key=lambda n: -scores[n])]
        risks = [1 - sum(ranked[:n]) / n for n in range(1, len(ranked) + 1)]
        points = [
            f"{c}%: {risks[len(risks) * c // 100 - 1]:.1%}" for c in (20, 40, 60, 70, 80, 100)
        ]
        print(
            f"  {signal}: AUC {auc(scores, right):.3f}, "
            f"area under the curve {statistics.mean(risks):.3f}; {', '.join(points)}"
        )


def calibrations(name, labels):
    chance, broken, yields = random.Random(0), 0, []
    for _ in range(SPLITS):
        shuffled = chance.sample(labels, len(labels))
        fit, held = shuffled[: len(labels) // 2], shuffled[len(labels) // 2 :]
        try:
            threshold = calibrate(fit, MAX_ERROR, CONFIDENCE).threshold
        except TooFewLabels:
            threshold = 2
        given = [one.right for one in held if one.score is not None and one.score >= threshold]
        broken += len(given) - sum(given) > MAX_ERROR * len(given)
        yields.append(sum(given) / sum(one.answerable for one in held))
    print(
        f"{name}: calibrated to {MAX_ERROR:.0%} error at {CONFIDENCE:.0%} confidence on half; on "
        f"the other half the bound broke in {broken} of {SPLITS} splits, "
        f"median yield {statistics.median(yields):.3f}"
    )


def load(data, results):
    titles = {name: row["title"] for name, row in corpus(data / "squad2").items()}
    questions = {row["id"]: row for row in rows(data / "squad2/questions.jsonl")}
    with Store() as store:
        for printed in rows(results):
            row, episode = questions[printed["id"]], store.get(printed["episode_id"])
            part = half(titles[row["candidates"][0]])
            first = next(iter(judged_drafts(episode)), None)
            yield Asked(row["answers"], part, episode.result, label(episode, row["answers"]), first)


if __name__ == "__main__":
    everything = list(load(Path(sys.argv[1]), sys.argv[2]))
    for name in ("fit", "report", "all"):
        asked = [one for one in everything if name in (one.part, "all")]
        headline(name, asked)
        risk_and_coverage(name, asked)
        calibrations(name, [one.label for one in asked])
