"""Scores claims: the checks that need no model first, then the judge on what is left."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rna.contracts.claims import Claim, Finding, FindingKind
from rna.contracts.context import Context
from rna.contracts.seams import Request
from rna.evaluator.checks.citations import DOUBTFUL, Inspected, inspect, with_hints
from rna.evaluator.checks.comparisons import opposite, preference
from rna.evaluator.judges.base import Judge, Judgement
from rna.evaluator.windows import Windows, passage
from rna.text.english.words import coverage
from rna.text.statements import introduction, with_heading

FAULTY = 0.5
"""Below this a score comes with a finding, and from it up with none, whatever the thresholds.

So the draft that an episode ends on does not depend on where above this `accept` is set, which
is what lets a calibration choose it afterwards.
"""
EXACT = "exact"
"""Stands for the model on a claim that was settled without one."""

_CONTRADICTED = 0.8
_LIKELY_BESIDE_THE_POINT = 0.75
"""Most sentences that a small verifier scores lower are not the answer, and are left out."""


@dataclass(frozen=True)
class Graded:
    """Scored claims, what is wrong with them, and the models that responded."""

    claims: tuple[Claim, ...] = ()
    findings: tuple[Finding, ...] = ()
    models: tuple[str, ...] = ()
    ceiling: float = 1.0
    """A limit from a check on the answer as a whole."""

    @property
    def score(self) -> float:
        return min([self.ceiling, *(claim.score or 0.0 for claim in self.claims)])

    def faulted(self, finding: Finding, score: float) -> Graded:
        claims = tuple(
            claim.model_copy(update={"score": min(score, claim.score or 0.0)})
            if claim.id == finding.claim
            else claim
            for claim in self.claims
        )
        findings = (*self.findings, finding)
        return replace(self, claims=claims, findings=findings, ceiling=min(self.ceiling, score))

    def heard(self, *rulings: Judgement) -> Graded:
        models = (*self.models, *(ruling.model for ruling in rulings))
        return replace(self, models=tuple(dict.fromkeys(models)))


async def grade(
    claims: Sequence[Claim], request: Request, judge: Judge, context: Context
) -> Graded:
    earlier: dict[str, Claim] = {}
    inspected = []
    for claim in claims:
        one = await asyncio.to_thread(inspect, claim, earlier, request)
        inspected.append(one if judge.reasons else one.doubted())
        earlier.setdefault(claim.id, claim)
    cases = await asyncio.to_thread(_cases, inspected, judge)
    answers = await judge.follows(context, "follows", list(cases.values()))
    followed = dict(zip(cases, answers, strict=True))
    graded = Graded()
    for n, one in enumerate(inspected):
        rulings = [followed[n]] if n in followed else []
        if rulings and rulings[0].supports < FAULTY:
            one = await asyncio.to_thread(_unsupported, one.doubted(), rulings[0])
        elif rulings and not judge.reasons:
            key = f"opposite.{n + 1}"
            one = await _turned_round(one, cases[n], rulings[0], judge, context, key)
        if one.ceiling >= FAULTY and one.claim.question and one.claim.answer:
            one, ruling = await _as_an_answer(one, judge, context, f"answers.{n + 1}")
            rulings.append(ruling)
        scores = {claim.id: claim.score or 0.0 for claim in graded.claims}
        weakest = [scores[premise.id] for premise in one.premises]
        score = min([one.ceiling, *weakest, *(ruling.supports for ruling in rulings)])
        update = {"score": score, "model": rulings[-1].model if rulings else EXACT}
        graded = replace(
            graded.heard(*rulings),
            claims=(*graded.claims, one.claim.model_copy(update=update)),
            findings=(*graded.findings, *one.findings),
        )
    return await _against_memory(graded, request, judge, context)


def fault_of(ruling: Judgement) -> tuple[FindingKind, str]:
    """How to name a claim's failure to follow."""
    if ruling.contradicts > 0.5:
        return ruling.kind or "ignored_context", ruling.reason or "The evidence says otherwise."
    return ruling.kind or "invented_detail", ruling.reason or "The evidence does not say this."


def not_the_answer(ruling: Judgement, answer: str) -> tuple[FindingKind, str]:
    """How to name a phrase's failure to answer the question."""
    if ruling.instead and ruling.contradicts >= FAULTY:
        message = f'The verifier reads the answer as "{ruling.instead}", not "{answer}".'
        return ruling.kind or "reasoning_error", ruling.reason or message
    message = "The quoted text does not answer the question that was asked."
    return ruling.kind or "irrelevant_source", ruling.reason or message


def _cases(inspected: Sequence[Inspected], judge: Judge) -> dict[int, tuple[str, str]]:
    return {n: _case(one, judge) for n, one in enumerate(inspected) if _needs_a_model(one, judge)}


def _needs_a_model(one: Inspected, judge: Judge) -> bool:
    if not one.ceiling or one.is_verbatim():
        return False
    return judge.reasons or not one.claim.calculation


def _case(one: Inspected, judge: Judge) -> tuple[str, str]:
    claim = one.claim
    quotes = " ".join(citation.quote for citation in claim.citations)
    window = Windows(one.cited).surroundings(f"{claim.text} {quotes}", 2 * judge.window)
    headings = dict.fromkeys(introduction(item, claim.text, window) for item in one.cited)
    premise = " ".join([*(premise.text for premise in one.premises), "".join(headings) + window])
    sums = f" (worked out as {claim.calculation})" if claim.calculation else ""
    return premise.strip(), with_hints(claim.text + sums, one.hints)


def _unsupported(one: Inspected, ruling: Judgement) -> Inspected:
    kind, message = fault_of(ruling)
    cited = one.cited[0].id if one.cited else None
    if ruling.kind is None and kind == "invented_detail":
        if one.premises:
            kind, message = "reasoning_error", ruling.reason or "It does not follow from them."
        elif all(coverage(one.claim.text, item.text) < 0.3 for item in one.cited):
            kind, message = "irrelevant_source", ruling.reason or "The source is on another matter."
    return one.faulted(kind, message, cited, ruling.supports)


async def _turned_round(
    one: Inspected,
    case: tuple[str, str],
    ruling: Judgement,
    judge: Judge,
    context: Context,
    key: str,
) -> Inspected:
    """A comparison scores no more than the verifier prefers it to its opposite."""
    premise, claim = case
    if (turned := opposite(claim, premise)) is None:
        return one
    (opposed,) = await judge.follows(context, key, [(premise, turned)])
    if (score := preference(ruling, opposed)) < FAULTY:
        return one.faulted("reasoning_error", f'The figures better support "{turned}"', None, score)
    return replace(one, ceiling=min(one.ceiling, score))


async def _as_an_answer(
    one: Inspected, judge: Judge, context: Context, key: str
) -> tuple[Inspected, Judgement]:
    claim = one.claim
    question, answer = claim.question or "", claim.answer or ""
    if answer == claim.text:
        shown = with_heading(one.cited[0], answer) if one.cited else answer
        ruling = await judge.addresses(context, key, question, shown)
        if not judge.reasons and ruling.supports < _LIKELY_BESIDE_THE_POINT:
            ruling = replace(ruling, supports=min(ruling.supports, DOUBTFUL))
    else:
        text = await asyncio.to_thread(passage, one.cited, question, claim.text, judge.window)
        ruling = await judge.answers(context, key, question, text or claim.text, answer)
    if ruling.supports < FAULTY:
        cited = one.cited[0].id if one.cited else None
        one = one.faulted(*not_the_answer(ruling, answer), cited, ruling.supports)
    elif coverage(answer, claim.text) < 1 and not claim.calculation:
        one = one.faulted("invented_detail", f'The claim does not say "{answer}".', None, DOUBTFUL)
    return one, ruling


async def _against_memory(
    graded: Graded, request: Request, judge: Judge, context: Context
) -> Graded:
    """A claim that goes against what the user said, or what was done, has lost the thread."""
    suspects = [
        (item, claim)
        for item in request.memory
        for claim in graded.claims
        if item.role in ("user", "action") and "?" not in item.text
        if len(item.text) <= judge.window and (claim.score or 0) >= FAULTY
        if coverage(claim.text, item.text) >= 0.5
    ]
    pairs = [(item.text, claim.text) for item, claim in suspects]
    rulings = await judge.follows(context, "memory", pairs)
    for (item, claim), ruling in zip(suspects, rulings, strict=True):
        if ruling.contradicts >= _CONTRADICTED:
            message = f'It goes against what was said or done earlier: "{item.text}"'
            finding = Finding(kind="lost_state", message=message, claim=claim.id)
            graded = graded.faulted(finding, DOUBTFUL)
    return graded.heard(*rulings)
