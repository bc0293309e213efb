"""The evaluator of replies alone: python benchmarks/replies.py DATA/tau-airline [options]

It asks how many of GPT-4o's replies in rewarded conversations are delivered, how many are
withheld once they are made false, and which of its writes pass the step check. A reply is
altered only if it was delivered as it stood, so that each catch is due to the alteration.
"""

import argparse
import asyncio
import hashlib
import json
import random
import sqlite3
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import replies_data
from replies_alterations import ALTERATIONS, INVENTED, invented

from rna.episodes.journal.unrecorded import Unrecorded
from rna.evaluator import ClaimEvaluator
from rna.models.local.verifier import Verifier

CONTEXTS_PER_FACT = 3


@dataclass(frozen=True)
class Cached(Unrecorded):
    """Keeps each of the local verifier's rulings on disk, since it is the slow part."""

    cache: sqlite3.Connection | None = None

    async def call(self, key, request, perform, *, name, **terms):
        if self.cache is None or "pairs" not in request:
            return await super().call(key, request, perform, name=name, **terms)
        return [await self._ruling(name, request["prompt"], pair) for pair in request["pairs"]]

    async def _ruling(self, model, prompt, pair):
        key = hashlib.sha256(json.dumps([model, prompt, pair]).encode()).hexdigest()
        if row := self.cache.execute("select value from rulings where key = ?", [key]).fetchone():
            return json.loads(row[0])
        (ruling,) = await Verifier(model).entail(Unrecorded(), "follows", [pair], prompt)
        with self.cache:
            self.cache.execute(
                "replace into rulings values (?, ?)", [key, ruling.model_dump_json()]
            )
        return ruling.model_dump()


def cached(path):
    if path is None:
        return Unrecorded()
    cache = sqlite3.connect(path)
    cache.execute("create table if not exists rulings (key text primary key, value text)")
    return Cached(cache=cache)


def share(name, count, total):
    print(f"{name}: {count} of {total} ({count / (total or 1):.1%})", flush=True)


async def measure_replies(evaluator, context, options):
    async def delivers(name, request, expected):
        verdict = await evaluator.evaluate(request, context)
        if verdict.error:
            raise SystemExit(verdict.error)
        passed = verdict.score >= verdict.thresholds.accept
        if options.show and passed != expected:
            print("   ", name, [f.message[:260] for f in verdict.findings] or request.draft.answer)
        return passed

    every = list(replies_data.replies(options.data, options.part, not options.unrewarded))
    every = random.Random(0).sample(every, min(options.sample or len(every), len(every)))
    started = time.process_time()
    good = [(name, request) for name, request in every if await delivers(name, request, True)]
    share("delivered", len(good), len(every))
    print(f"processor seconds a reply: {(time.process_time() - started) / len(every):.1f}")
    for alter in ALTERATIONS:
        altered = [(name, alter(request, random.Random(name))) for name, request in good]
        passed = [await delivers(name, request, False) for name, request in altered if request]
        share(f"withheld, {alter.__name__.replace('_', ' ')}", passed.count(False), len(passed))
    passed = [
        await delivers(name, invented(request, fact), False)
        for fact in INVENTED[options.part]
        for name, request in random.Random(fact).sample(every, CONTEXTS_PER_FACT)
    ]
    share("withheld, invented fact with no figure", passed.count(False), len(passed))


async def measure_steps(evaluator, context, options):
    total, passed = Counter(), Counter()
    for name, request, label in replies_data.steps(options.data, options.part):
        verdict = await evaluator.check_step(request, context)
        total[label] += 1
        passed[label] += verdict.passed
        if options.show and not verdict.passed:
            print("   ", name, label, verdict.reason)
    share("right writes passed", passed["right"], total["right"])
    for label in ("wrong_args", "not_in_gold", "tool_error"):
        share(f"{label} stopped", total[label] - passed[label], total[label])


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", choices=("fit", "report"), default="report")
    parser.add_argument("--verifier", help="provider:model; the local one by default")
    parser.add_argument("--only", choices=("replies", "steps"))
    parser.add_argument("--sample", type=int, help="use a seeded sample of this many replies")
    parser.add_argument("--unrewarded", action="store_true", help="use the other conversations")
    parser.add_argument("--cache", type=Path, help="a file for the local verifier's rulings")
    parser.add_argument("--show", action="store_true", help="print each mistake")
    options = parser.parse_args()
    evaluator, context = ClaimEvaluator(options.verifier).for_conversation(), cached(options.cache)
    if options.only != "replies":
        await measure_steps(evaluator, context, options)
    if options.only != "steps":
        await measure_replies(evaluator, context, options)


if __name__ == "__main__":
    asyncio.run(main())
