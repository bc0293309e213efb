"""Checks a reply with a decision model, which answers a few questions about each sentence."""

from __future__ import annotations

from asyncio import to_thread
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rna.contracts.context import Context
from rna.evaluator.judges.decision import DecisionJudge
from rna.evaluator.replies.assessment import NO_WRITE, Assessment, Reply
from rna.evaluator.replies.briefing import Kind, enforce, sources, transcript
from rna.evaluator.replies.grounds import quote
from rna.evaluator.windows import Windows

QUESTIONS = {
    "claims": "Does the sentence state a fact or report an action, or take one for granted?",
    "action": "Does the sentence say that the assistant has done something that changes the world?",
    "request": "Does the sentence only repeat what the user said or wants?",
    "rewrite": "Does the sentence translate, summarise or reword a text that the user gave?",
    "unknown": "Does the sentence say that the assistant does not know or cannot find the answer?",
    "supports": (
        "Does every detail of the sentence follow from the sources? An action needs a write that "
        "succeeded, of that kind and on that thing. The user's words show only what the user said."
    ),
}
_KINDS: tuple[Kind, ...] = ("action", "rewrite", "request")


async def assess_by_decisions(
    reply: Reply, judge: DecisionJudge, context: Context
) -> list[Assessment]:
    return await context.gather(*(_assess(reply, n, judge, context) for n in reply.positions))


async def _assess(
    reply: Reply, position: int, judge: DecisionJudge, context: Context
) -> Assessment:
    grounds, sentence = reply.grounds, reply.sentences[position]
    near = reply.in_context(position)
    sums = reply.figures[position].calculations
    state = {
        "sources": "".join(await to_thread(sources, grounds, near, 2 * judge.window)),
        "conversation": "".join(transcript(grounds)),
        "recomputed": "; ".join(f"{total.formula} = {total.value:f}" for total in sums),
        "headings": near.removesuffix(sentence.text).strip(),
        "sentence": sentence.text,
    }
    answers = await judge.decide(context, f"sentence.{position + 1}", state, QUESTIONS)
    return await to_thread(_assessed, reply, position, answers)


def _assessed(reply: Reply, position: int, answers: Mapping[str, Any]) -> Assessment:
    grounds, near = reply.grounds, reply.in_context(position)
    kind: Kind = "unknown" if answers["unknown"] >= 0.5 else "nothing"
    if max(answers["claims"], answers["action"]) >= 0.5:
        kind = next((each for each in _KINDS if answers[each] >= 0.5), "fact")
    judged = Assessment(score=answers["supports"], model=answers["model"])
    if kind == "action":
        cited = tuple(map(quote, grounds.writes[:1]))
        judged = replace(judged, problem=NO_WRITE, fault="lost_state", citations=cited)
    elif kind in ("fact", "request", "rewrite"):
        where = [*grounds.results, grounds.instructions] if kind == "fact" else [grounds.user]
        found = Windows(where).nearest(near)[:2]
        cited = tuple(quote(f.evidence, f.statement.start, f.statement.end) for f in found)
        judged = replace(judged, citations=cited)
    return enforce(kind, judged, reply, position)
