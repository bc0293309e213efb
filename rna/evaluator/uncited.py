"""Grades an answer that came with no claims, a sentence at a time against all the evidence."""

from __future__ import annotations

from asyncio import to_thread
from collections.abc import Sequence
from dataclasses import replace

from rna.contracts.claims import Citation, Claim, Finding, FindingKind
from rna.contracts.context import Context
from rna.contracts.seams import Request
from rna.evaluator.checks.arithmetic import written_out
from rna.evaluator.checks.citations import DOUBTFUL, Inspected, readable, with_details
from rna.evaluator.checks.figures import absent_figures, unknown_names, wrong_figures
from rna.evaluator.judges.base import Judge, Judgement
from rna.evaluator.judges.local import LocalJudge
from rna.evaluator.scores import EXACT, FAULTY, Graded, fault_of, not_the_answer
from rna.evaluator.windows import Windows, passage
from rna.models.local import classify_speech_acts
from rna.text.english.names import names_in
from rna.text.english.prose import assertions, is_phrase
from rna.text.english.words import terms
from rna.text.quantities import quantities

_MOST_QUOTES = 3
# A sentence may fail only because its window missed something, so it is read again with more.
# That is slow, and stops at the first that still fails: the answer has failed with it.
WIDER = 2.5
_WORTH_ANOTHER_LOOK = 0.7
_PAST_SAVING = 0.5
_SURELY_TALK = 0.9

_Fault = tuple[FindingKind, str]


async def grade_uncited(answer: str, request: Request, judge: Judge, context: Context) -> Graded:
    windows = await to_thread(Windows, request.evidence)
    if request.question and is_phrase(answer) and not written_out(answer):
        return await _phrase(answer.strip(), windows, request, judge, context)
    claims, premises = await to_thread(_claims, answer, windows, judge)
    computed, grounds = await to_thread(_computed, claims, request, judge)
    results = " ".join(one.claim.text for one in computed.values() if one.ceiling)
    asked = [
        n
        for n, claim in enumerate(claims)
        if n not in computed or (judge.reasons and computed[n].ceiling)
        if premises[n] and not windows.has(claim.text)
    ]
    pairs = [
        (premises[n] if n in computed else f"{premises[n]} {results}".strip(), claims[n].text)
        for n in asked
    ]
    rulings = dict(zip(asked, await judge.follows(context, "follows", pairs), strict=True))
    doubted = [n for n in asked if n not in computed and rulings[n].supports < _WORTH_ANOTHER_LOOK]
    talk = await _small_talk(claims, doubted, judge, context)
    for n in sorted(set(doubted) - talk, key=lambda n: (rulings[n].supports, n)):
        wider = await to_thread(windows.surroundings, claims[n].text, int(judge.window * WIDER))
        if wider != premises[n]:
            pair = f"{wider} {results}".strip(), claims[n].text
            (rulings[n],) = await judge.follows(context, f"again.{n + 1}", [pair])
        if rulings[n].supports < _PAST_SAVING:
            break
    graded = Graded().heard(*rulings.values())
    for n, claim in enumerate(claims):
        if n in talk:
            continue
        ruling = rulings.get(n)
        score = ruling.supports if ruling else float(bool(premises[n]))
        if n in computed:
            score = min(score, computed[n].ceiling)
            faults = [(finding.kind, finding.message) for finding in computed[n].findings]
        else:
            absent = await to_thread(absent_figures, claim.text, grounds)
            overruled = judge.reasons and score >= FAULTY
            faults = _absent([each.text for each in absent if each.certain or not overruled])
            score = min(score, DOUBTFUL) if faults else score
        if score < FAULTY and not faults:
            faults = _absent(await to_thread(unknown_names, claim.text, grounds))
        graded = _with(graded, claim, score, ruling, faults)
    return graded


async def _small_talk(
    claims: Sequence[Claim], doubted: Sequence[int], judge: Judge, context: Context
) -> set[int]:
    """The doubted sentences that claim nothing, such as "Of course!", in an answer with others."""
    plain = [n for n in doubted if not (quantities(claims[n].text) or names_in(claims[n].text))]
    if type(judge) is not LocalJudge or len(plain) == len(claims):
        return set()
    acts = await classify_speech_acts(context, "acts", [claims[n].text for n in plain])
    return {n for n, act in zip(plain, acts, strict=True) if act["nothing"] >= _SURELY_TALK}


async def _phrase(
    answer: str, windows: Windows, request: Request, judge: Judge, context: Context
) -> Graded:
    question = request.question
    claim = await to_thread(_claim, 1, f"{answer} {question}", windows, judge)
    claim = claim.model_copy(update={"text": answer, "question": question, "answer": answer})
    grounds = await to_thread(readable, request.evidence)
    faults = _absent(await to_thread(wrong_figures, answer, f"{grounds}\n{question}"))
    text = await to_thread(passage, request.evidence, question, answer, judge.window)
    if not text or (faults and not judge.reasons):
        return _with(Graded(), claim, 0.0, None, faults)
    ruling = await judge.answers(context, "answer", question, text, answer.rstrip("."))
    faults = [not_the_answer(ruling, answer)] if ruling.supports < FAULTY else []
    return _with(Graded().heard(ruling), claim, ruling.supports, ruling, faults)


def _claims(answer: str, windows: Windows, judge: Judge) -> tuple[list[Claim], list[str]]:
    """Each sentence that asserts something, and the premise to check it against."""
    texts = assertions(answer) or [answer]
    claims = [_claim(number, text, windows, judge) for number, text in enumerate(texts, 1)]
    return claims, [windows.premise(text, judge.window) for text in texts]


def _claim(number: int, text: str, windows: Windows, judge: Judge) -> Claim:
    """It cites the nearest statements, for as long as each adds a word of the claim."""
    lacking = set(terms(text))
    citations = []
    for near in windows.nearest(text, judge.window):
        item, said = near.evidence, near.statement
        if not lacking.isdisjoint(terms(said.text)):
            lacking.difference_update(terms(said.text))
            quote = item.text[said.start : said.end]
            where = {"source": item.source, "start": said.start, "end": said.end}
            citations.append(Citation(evidence=item.id, quote=quote, **where))
    quotes = tuple(dict.fromkeys(citations))[:_MOST_QUOTES]
    return Claim(id=f"c{number}", text=text, citations=quotes, calculation=written_out(text))


def _computed(
    claims: list[Claim], request: Request, judge: Judge
) -> tuple[dict[int, Inspected], str]:
    """The claims that show a sum, checked, and all that the other claims may take figures from."""
    computed: dict[int, Inspected] = {}
    sound: list[Claim] = []
    for n, claim in enumerate(claims):
        if claim.calculation:
            one = with_details(Inspected(claim, request.evidence, tuple(sound)), request)
            computed[n] = one if judge.reasons else one.doubted()
            sound += [claim] if computed[n].ceiling else []
    texts = [readable(request.evidence), request.question, *(claim.text for claim in sound)]
    return computed, "\n".join(texts)


def _absent(details: list[str]) -> list[_Fault]:
    return [("invented_detail", f"{detail} is not in the evidence.") for detail in details[:3]]


def _with(
    graded: Graded, claim: Claim, score: float, ruling: Judgement | None, faults: list[_Fault]
) -> Graded:
    if score < FAULTY and not faults:
        faults = [fault_of(ruling) if ruling else ("unverified", "There is no evidence.")]
    nearest = claim.citations[0].evidence if claim.citations else None
    findings = [Finding(kind=k, message=m, claim=claim.id, evidence=nearest) for k, m in faults]
    scored = claim.model_copy(update={"score": score, "model": ruling.model if ruling else EXACT})
    return replace(graded, claims=(*graded.claims, scored), findings=(*graded.findings, *findings))
