"""Fits the local judge's weights: python benchmarks/verifier_weights.py DATA [answers|claims]

Only the "fit" half is used. Copy what it prints into rna/evaluator/judges/local.py.
"""

import asyncio
import math
import sys
from pathlib import Path

import numpy as np
from verifying_data import corpus, evidence, half, rows

from rna.episodes.journal.unrecorded import Unrecorded
from rna.evaluator.claims import ACCEPT
from rna.evaluator.judges.local import (
    LocalJudge,
    agreement_signals,
    answerable_signals,
    claim_signals,
)
from rna.evaluator.labels import is_right
from rna.evaluator.uncited import WIDER
from rna.evaluator.windows import Windows
from rna.models.local.reader import Reader
from rna.models.local.verifier import Verifier
from rna.reasoner import ExtractiveReasoner
from rna.text.english.prose import assertions

HERE = Unrecorded()
MARGIN = ExtractiveReasoner().describe().settings["margin"]


def logistic(signals, labels, weights):
    """Newton's method, with a little shrinkage on all but the last signal, the constant."""
    x, y, weights = np.array(signals, float), np.array(labels, float), np.array(weights, float)
    weights *= len(y) / weights.sum()
    ridge = np.diag([0.3] * (x.shape[1] - 1) + [0])
    fitted = np.zeros(x.shape[1])
    for _ in range(30):
        p = 1 / (1 + np.exp(-x @ fitted))
        slope = x.T @ (weights * (p - y)) + ridge @ fitted
        fitted -= np.linalg.solve((x.T * weights * p * (1 - p)) @ x + ridge, slope)
    return fitted


async def answers(data):
    """The chance that a paragraph has an answer, and then that the reader's is the right one."""
    documents, answerable, agreement = corpus(data / "squad2"), [], []
    for row in rows(data / "squad2/questions.jsonl"):
        document = documents[row["candidates"][0]]
        if half(document["title"]) != "fit":
            continue
        (span,) = await Reader().read(HERE, "read", row["question"], [document["text"]])
        if span.margin > MARGIN:
            answer = document["text"][span.start : span.end]
            read = await Verifier().reread(HERE, "again", row["question"], document["text"], answer)
            answerable.append((answerable_signals(read), bool(row["answers"]), 1))
            if row["answers"]:
                right = is_right(answer, row["answers"])
                agreement.append((agreement_signals(read, answer), right, 1))
    return [logistic(*zip(*cases, strict=True)) for cases in (answerable, agreement)]


async def weakest(row):
    """The signals of an answer's weakest sentence, after a wider look at those in doubt."""
    windows, chars = Windows(evidence(row["evidence"])), LocalJudge().window
    pairs = [(windows.premise(text, chars), text) for text in assertions(row["answer"])]
    found = await Verifier().entail(HERE, "first", pairs)
    signals = [claim_signals(one, *pair) for one, pair in zip(found, pairs, strict=True)]
    for n in sorted(range(len(pairs)), key=lambda n: signals[n])[:3]:
        if signals[n][0] > 0:
            break
        pair = windows.surroundings(pairs[n][1], int(chars * WIDER)), pairs[n][1]
        signals[n] = claim_signals((await Verifier().entail(HERE, "again", [pair]))[0], *pair)
        if signals[n][0] < -2.5:
            break
    return min(signals, default=None)


async def claims(data):
    """Each set, and each label in it, counts the same; even odds fall on the default threshold."""
    signals, labels, weights = [], [], []
    for name in ("scifact-claims", "ragtruth"):
        examples = rows(data / name / "examples.jsonl")
        fit = [row for row in examples if half(row["meta"]["group"]) == "fit"]
        for row in fit:
            if found := await weakest(row):
                signals.append(found)
                labels.append(row["supported"])
                weights.append(1 / sum(other["supported"] == row["supported"] for other in fit))
    fitted = logistic(signals, labels, weights)
    fitted[-1] += math.log(ACCEPT / (1 - ACCEPT))
    return [fitted]


if __name__ == "__main__":
    for fit in (answers, claims):
        if fit.__name__ in (sys.argv[2:] or [fit.__name__]):
            for weights in asyncio.run(fit(Path(sys.argv[1]))):
                print(fit.__name__, weights.round(2).tolist())
