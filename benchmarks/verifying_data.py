"""What the answering and verifying benchmarks share: the data, its two halves, and measures."""

import hashlib
import json
from pathlib import Path

import numpy as np

from rna.contracts.evidence import Evidence


def rows(path):
    with Path(path).open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def corpus(folder):
    return {row["_id"]: row for row in rows(folder / "corpus.jsonl")}


def evidence(texts):
    return tuple(
        Evidence(id=f"e{n}", source=f"document {n}", text=text) for n, text in enumerate(texts, 1)
    )


def half(group):
    """Weights and thresholds are chosen on the "fit" half, and never on the "report" half."""
    return ("fit", "report")[hashlib.sha256(group.encode()).digest()[0] % 2]


def auc(scores, labels):
    scores, labels = np.array(scores, float), np.array(labels, bool)
    gaps = scores[labels][:, None] - scores[~labels]
    return float(np.mean((gaps > 0) + 0.5 * (gaps == 0)))


def balanced_accuracy(predicted, labels):
    predicted, labels = np.array(predicted, bool), np.array(labels, bool)
    return float(predicted[labels].mean() + 1 - predicted[~labels].mean()) / 2
