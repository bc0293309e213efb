"""Fits the weights of a fact's score: python benchmarks/replies_weights.py DATA/tau-airline CACHE

The true facts are those of GPT-4o's replies in the "fit" half, which nobody has checked one by
one. The false ones are the invented facts of that half. It prints WEIGHTS for
rna/evaluator/replies/facts.py, with the constant set so that PASSING of the true facts pass.
"""

import asyncio
import random
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import replies_data
from replies import CONTEXTS_PER_FACT, cached
from replies_alterations import INVENTED, invented
from verifying_data import auc

from rna.evaluator import ReplyEvaluator
from rna.evaluator.replies.facts import WEIGHTS
from rna.evaluator.replies.questions import Question

UNREWARDED = 70
PASSING = 0.95
PENALTY = 0.3


async def facts_in(requests, context):
    """Each fact that reaches the verifier, with what its score is computed from."""
    found, settle = {}, Question.settle

    def watched(question, ruling):
        if question.weights == WEIGHTS:
            found[question.pair] = question.inputs(ruling)
        return settle(question, ruling)

    with patch.object(Question, "settle", watched):
        for request in requests:
            await ReplyEvaluator().evaluate(request, context)
    return found


async def samples(folder, context):
    rewarded = list(replies_data.replies(folder, "fit"))
    rewarded = [request for _, request in random.Random(0).sample(rewarded, len(rewarded))]
    others = [request for _, request in replies_data.replies(folder, "fit", rewarded=False)]
    false = [
        invented(request, fact)
        for fact in INVENTED["fit"]
        for request in random.Random(fact).sample(rewarded, CONTEXTS_PER_FACT)
    ]
    true = rewarded + random.Random(0).sample(others, UNREWARDED)
    return await facts_in(true, context), await facts_in(false, context)


def fit(true, false):
    inputs = np.array([*true, *false])
    labels = np.array([1] * len(true) + [0] * len(false))
    weights = np.zeros(inputs.shape[1])
    for _ in range(25):  # Newton's method
        chances = 1 / (1 + np.exp(-inputs @ weights))
        curvature = inputs.T * (chances * (1 - chances)) @ inputs + PENALTY * np.eye(len(weights))
        weights -= np.linalg.solve(curvature, inputs.T @ (chances - labels) + PENALTY * weights)
    weights[-1] += np.log(0.7 / 0.3) - np.quantile(np.array(true) @ weights, 1 - PASSING)
    return weights, auc(inputs @ weights, labels)


if __name__ == "__main__":
    true, false = asyncio.run(samples(Path(sys.argv[1]), cached(sys.argv[2])))
    weights, area = fit(list(true.values()), list(false.values()))
    print(f"WEIGHTS = {tuple(weights.round(2).tolist())}")
    print(f"{len(true)} true and {len(false)} false facts; AUC {area:.3f}")
