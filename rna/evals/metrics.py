"""The score of one question at each stage. None of this calls a model."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence

from rna.contracts.result import Result
from rna.episodes import Episode
from rna.evals import recorded
from rna.evals.cases import Case
from rna.evals.conversations import call_scores
from rna.evals.similarity import AGREE, agreement, matches
from rna.text.english.words import coverage

Scores = dict[str, float]
_ASKED = 0.6

STAGES = {
    "retrieval": ("recall", "precision", "mrr", "ndcg"),
    "plan": (
        "tool_recall",
        "tool_precision",
        "calls",
        "call_recall",
        "call_precision",
        "subquestions",
    ),
    "reasoning": ("reasoning", "consistency_reordered"),
    "answer": (
        *("answered", "correctness", "faithfulness", "relevance", "confident_wrong", "yield"),
        *("trace_completeness", "consistency", "usd", "p95_seconds"),
    ),
}
NAMES = tuple(name for names in STAGES.values() for name in names)
SHARES = ("calls", "reasoning", "answered", "correctness", "confident_wrong", "yield")
"""Those that are 0 or 1 for a question."""


def retrieval(sources: Iterable[str], relevant: Mapping[str, float], k: int) -> Scores:
    """Over the first ``k`` distinct sources, as trec_eval defines them."""
    gains = [relevant.get(source, 0) for source in list(dict.fromkeys(sources))[:k]]
    ranks = [rank for rank, gain in enumerate(gains, 1) if gain]
    return {
        "recall": len(ranks) / len(relevant),
        "precision": len(ranks) / k,
        "mrr": 1 / ranks[0] if ranks else 0,
        "ndcg": _discounted(gains) / _discounted(sorted(relevant.values(), reverse=True)[:k]),
    }


def _discounted(gains: Sequence[float]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, 1))


def plan(episode: Episode, case: Case) -> Scores:
    scores: Scores = {}
    if case.tools is not None:
        wanted, used = set(case.tools), {step.tool for step in recorded.planned_steps(episode)}
        scores["tool_recall"] = len(wanted & used) / len(wanted) if wanted else 1
        scores["tool_precision"] = len(wanted & used) / len(used) if used else float(not wanted)
    if case.calls is not None:
        scores |= call_scores(case.calls, recorded.planned_steps(episode), episode.agent.tools)
        if episode.status == "failed":  # or a model that is down would be right to call nothing
            scores["calls"] = False
    if case.subquestions:
        asked = recorded.queries(episode)
        found = [any(coverage(sub, each) >= _ASKED for each in asked) for sub in case.subquestions]
        scores["subquestions"] = sum(found) / len(found)
    return scores


def right(answer: str | None, accepted: Sequence[str]) -> bool:
    return matches(answer or "", accepted) if accepted else not answer


def answer(result: Result, case: Case) -> Scores:
    given = result.status == "answered"
    scores: Scores = {"answered": given}
    if result.cost.usd is not None:
        scores["usd"] = float(result.cost.usd)
    if case.answers is not None:
        said = recorded.response(result) if case.answers else result.answer
        correct = result.status != "failed" and right(said, case.answers)
        scores["correctness"] = correct
        scores |= {"confident_wrong": not correct} if given else {}
        scores |= {"yield": correct} if case.answers else {}
    if given and result.claims:
        cited = {citation.evidence for claim in result.claims for citation in claim.citations}
        texts = [result.answer or "", *(claim.text for claim in result.claims)]
        texts += [f"{e.title or ''} {e.section or ''}" for e in result.evidence if e.id in cited]
        scores["faithfulness"] = faithfulness([claim.verdict for claim in result.claims])
        scores["relevance"] = coverage(case.question, " ".join(texts))
        scores["trace_completeness"] = result.trace.completeness or 0
    return scores


def faithfulness(verdicts: Sequence[str | None]) -> float:
    return sum(each == "supported" for each in verdicts) / (len(verdicts) or 1)


def spread(answers: Sequence[str | None]) -> list[int]:
    """How many gave each distinct answer, most first. No answer counts as one of them."""
    groups: list[list[str | None]] = []
    for one in answers:
        same = (g for g in groups if one == g[0] or (one and agreement(one, g[0] or "") >= AGREE))
        if (group := next(same, None)) is None:
            groups.append(group := [])
        group.append(one)
    return sorted(map(len, groups), reverse=True)


def form(name: str, sign: str = "") -> str:
    """How a metric is printed."""
    return f"{{:{sign}.{5 if name == 'usd' else 3}f}}"
