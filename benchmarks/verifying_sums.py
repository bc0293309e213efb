"""Arithmetic on TAT-QA: python benchmarks/verifying_sums.py DATA

Each gold derivation goes through the evaluator as it is, with its result altered, and with an
operand that the evidence lacks and the result recomputed.
"""

import asyncio
import random
import re
import sys
from decimal import Decimal
from pathlib import Path

from verifying_data import corpus, evidence, rows

from rna.contracts.seams import Request
from rna.episodes.journal.unrecorded import Unrecorded
from rna.evaluator import ClaimEvaluator
from rna.text.expressions import BadExpression, parse, value

NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?")
TRIES = 5


def stated(derivation, result, scale):
    unit = "%" if scale == "percent" else f" {scale}".rstrip()
    return f"The answer is {derivation.strip()} = {result}{unit}."


def nudged(number, chance):
    """A number 2 to 30% away, and at least one in its last place."""
    place = Decimal(1).scaleb(min(0, number.as_tuple().exponent))
    step = max(place, (abs(number) * Decimal(chance.uniform(0.02, 0.3))).quantize(place))
    return number + chance.choice((step, -step))


def with_foreign_operand(derivation, gold, text, chance):
    present = {Decimal(found.replace(",", "")) for found in NUMBER.findall(text)}
    operands = [m for m in NUMBER.finditer(derivation) if Decimal(m[0].replace(",", "")) in present]
    if not operands:
        return None
    operand = chance.choice(operands)
    number = Decimal(operand[0].replace(",", ""))
    while number in present or number <= 0:
        number = nudged(abs(number), chance)
    changed = f"{derivation[: operand.start()]}{number:,}{derivation[operand.end() :]}"
    try:
        before, after = value(parse(derivation)), value(parse(changed))
    except BadExpression:
        return None
    factor = 100 if abs(before * 100 - gold) < abs(before - gold) else 1
    return changed, round(float(after * factor), 2)


async def main(data):
    documents, evaluator, chance = corpus(data / "tatqa"), ClaimEvaluator(), random.Random(0)
    outcomes = {"gold accepted": [], "altered result rejected": [], "foreign operand rejected": []}
    for row in rows(data / "tatqa/questions.jsonl"):
        meta = row["meta"]
        if meta["answer_type"] != "arithmetic":
            continue
        texts = [documents[name]["text"] for name in row["candidates"]]
        request = Request(question=row["question"], evidence=evidence(texts))
        derivation, gold = meta["derivation"], meta["raw_answer"]
        cases = [("gold accepted", derivation, gold)]
        for _ in range(TRIES):
            altered = nudged(Decimal(str(gold)), chance)
            cases.append(("altered result rejected", derivation, altered))
            if foreign := with_foreign_operand(derivation, gold, " ".join(texts), chance):
                cases.append(("foreign operand rejected", *foreign))
        for name, formula, result in cases:
            answer = stated(formula, result, meta["scale"])
            verdict = await evaluator.check(answer, request, Unrecorded())
            accepted = verdict.score >= verdict.thresholds.accept
            outcomes[name].append(accepted == (name == "gold accepted"))
            if not outcomes[name][-1]:
                print(f"not {name}: {answer}", *verdict.findings[:1], file=sys.stderr)
    for name, right in outcomes.items():
        print(f"{name}: {sum(right) / len(right):.1%} of {len(right)}")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
