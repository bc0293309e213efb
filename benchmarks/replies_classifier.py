"""Trains the classifier of speech acts: python benchmarks/replies_classifier.py

It reads the model-labelled sentences in replies_examples.txt, prints the accuracy of five-fold
cross-validation, and writes rna/models/local/speech_acts.json.
"""

import json
from collections import Counter
from pathlib import Path

import numpy as np

from rna.models.local.embedder import LocalEmbedder
from rna.models.local.speech_acts import WEIGHTS, word_features

EMBEDDING_SCALE = 4  # An embedding has length 1, while a sentence has dozens of word features.
PENALTY = 0.3
FOLDS = 5


def examples():
    act = None
    for line in Path(__file__).with_name("replies_examples.txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            act = line.strip("[]")
        elif line and act:
            yield line, act


def fit(features, targets, steps=400):
    """Multinomial logistic regression, by gradient descent with momentum."""
    weights = np.zeros((features.shape[1], targets.shape[1]), np.float32)
    velocity = np.zeros_like(weights)
    for _ in range(steps):
        scores = features @ weights
        odds = np.exp(scores - scores.max(1, keepdims=True))
        gradient = features.T @ (odds / odds.sum(1, keepdims=True) - targets) + PENALTY * weights
        velocity = 0.95 * velocity - 0.5 * gradient / len(features)
        weights += velocity
    return weights


def main():
    sentences, labels = zip(*examples(), strict=True)
    acts = list(dict.fromkeys(labels))
    found = [word_features(sentence) for sentence in sentences]
    words = sorted(word for word, n in Counter(w for each in found for w in each).items() if n > 1)
    vectors = np.array(LocalEmbedder().embed(sentences)) * EMBEDDING_SCALE
    present = [[word in each for word in words] for each in found]
    features = np.hstack([vectors, present, np.ones((len(found), 1))]).astype(np.float32)
    targets = np.array([[label == act for act in acts] for label in labels], np.float32)

    guesses = np.zeros(len(labels), int)
    for fold in range(FOLDS):
        held = np.arange(len(labels)) % FOLDS == fold
        guesses[held] = (features[held] @ fit(features[~held], targets[~held])).argmax(1)
    for n, act in enumerate(acts):
        given = Counter(acts[guess] for guess in guesses[targets[:, n] == 1])
        print(f"{act}: {given[act]} of {given.total()}; read as {dict(given.most_common())}")

    weights, size = fit(features, targets).astype(float), vectors.shape[1]
    model = {
        "acts": acts,
        "bias": weights[-1].round(2).tolist(),
        "embedding": (weights[:size] * EMBEDDING_SCALE).round(2).tolist(),
        "words": dict(zip(words, weights[size:-1].round(2).tolist(), strict=True)),
    }
    WEIGHTS.write_text(json.dumps(model, separators=(",", ":")) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
