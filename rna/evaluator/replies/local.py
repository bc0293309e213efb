"""Checks a reply with local models: the classifier sorts its clauses, and the verifier weighs them.

The verifier is slow, so it reads only what the exact checks leave open.
"""

from __future__ import annotations

import re
from asyncio import to_thread
from collections.abc import Mapping
from dataclasses import replace

from rna.contracts.context import Context
from rna.evaluator.judges.base import Judge
from rna.evaluator.judges.local import LocalJudge
from rna.evaluator.replies.assessment import Assessment, Reply, not_found, only_from_user
from rna.evaluator.replies.details import CURRENCIES
from rna.evaluator.replies.facts import Facts
from rna.evaluator.replies.grounds import failed
from rna.evaluator.replies.questions import Question
from rna.evaluator.replies.reports import check_report
from rna.evaluator.replies.sentences import Sentence, clauses
from rna.models.local import Entailment, SpeechAct, Verifier, classify_speech_acts
from rna.text.english.actions import actions, denied_actions

Acts = Mapping[SpeechAct, float]

# A clause is checked when it is this likely to claim something. Checking one that does not
# costs less than letting one through.
_CLAIMS = 0.4
_QUESTION_CLAIMS = 0.55
_REPORTS_IN_THE_PERFECT = 0.1
_SURE = 0.9
_OPENING_WORDS = 12
_DIGITS = re.compile(r"\d+")
_PRONOUN = re.compile(r"(?:\w+, )?(?:it|they) (?!(?:seems|appears|looks|shows)\b)", re.IGNORECASE)


async def assess_locally(reply: Reply, judge: Judge, context: Context) -> list[Assessment]:
    """An application's own ``judge`` takes the place of the local verifier."""
    parts = [_parts(sentence) for sentence in reply.sentences]
    needed = {each for n in reply.positions for each in (n, *reply.sentences[n].headings)}
    asked = _instruction(reply.grounds.request.question)
    texts = list(dict.fromkeys([*asked, *(part for n in sorted(needed) for part in parts[n])]))
    acts = dict(zip(texts, await classify_speech_acts(context, "acts", texts), strict=True))
    # When the turn called a tool, the reply is about its result and not about the user's text.
    called = any(not item.metadata.get("earlier") for item in reply.grounds.results)
    rewriting = not called and any(acts[text]["rewrite"] >= 0.5 for text in asked)
    facts = await to_thread(Facts, reply, rewriting)

    open_: list[list[Assessment | Question]] = []
    for n in reply.positions:
        echoed = any(_act(p, acts[p]) == "request" for m in needed for p in parts[m] if m != n)
        clauses = {part: acts[part] for part in parts[n]}
        open_.append(await to_thread(_sentence, reply, n, clauses, facts, echoed))

    # One failure sends the reply back, so the verifier's slow work can wait for the next draft.
    doomed = any(isinstance(each, Assessment) and each.score == 0 for row in open_ for each in row)
    questions = [each for row in open_ for each in row if isinstance(each, Question)]
    pairs = [] if doomed else list(dict.fromkeys(question.pair for question in questions))
    rulings = dict(zip(pairs, await _entail(judge, context, pairs), strict=True))
    assessments = []
    for row in open_:
        done = [each for each in row if isinstance(each, Assessment)]
        waiting = [each for each in row if isinstance(each, Question)]
        if doomed and waiting:
            done = [each for each in done if each.score == 0]
        else:
            done += [replace(each.settle(rulings[each.pair]), model=judge.name) for each in waiting]
        assessments.append(_joined(done))
    return assessments


async def _entail(judge: Judge, context: Context, pairs: list[tuple[str, str]]) -> list[Entailment]:
    if type(judge) is LocalJudge:  # the scores of replies were fitted on its raw likelihoods
        return await Verifier(judge.name).entail(context, "follows", pairs)
    found = await judge.follows(context, "follows", pairs)
    return [Entailment(supports=each.supports, contradicts=each.contradicts) for each in found]


def _sentence(
    reply: Reply, n: int, parts: Mapping[str, Acts], facts: Facts, echoed: bool
) -> list[Assessment | Question]:
    """``echoed`` says that the reply reads back what the user asked for."""
    figures, sentence = reply.figures[n], reply.sentences[n]
    missing = figures.missing
    if facts.rewriting:  # Another language writes the same digits in another form.
        given = set(_DIGITS.findall(reply.grounds.user.text))
        missing = [d for d in missing if d.kind == "id" or {*_DIGITS.findall(d.text)} - given]
    if missing:
        return [not_found(missing)]
    found: list[Assessment | Question] = [Assessment()] if figures.values else []
    for clause, acts in parts.items():
        act = _act(clause, acts)
        if facts.rewriting:
            if acts["nothing"] < _SURE and not clause.endswith(":"):
                found.append(facts.check_rewrite(clause))
            continue
        said = [detail for detail in figures.from_user if detail.text in clause]
        amounts = [detail for detail in said if detail.unit in (*CURRENCIES, "%")]
        denied = denied_actions(clause)
        if act == "action" and not (denied or actions(clause)):
            act = "fact" if figures.values or _is_entry(sentence) else act
        elif act == "fact" and denied and _has_tried_a_write(reply):
            act = "action"
        entry = _is_entry(sentence) and act != "action"
        if amounts and (act in ("fact", "action") or entry) and not (entry and echoed):
            found.append(only_from_user(amounts))
        elif act == "action":
            found += check_report(clause, n, reply)
        elif entry:
            found += [facts.check_entry(n)] if act == "fact" or figures.values else []
        elif act == "fact":
            found.append(facts.check(_with_antecedent(clause, list(parts), reply, n), n))
        elif act == "request":
            found += facts.check_request(clause, n)
        elif act == "unknown":
            found.append(Assessment("unknown"))
    return found


def _has_tried_a_write(reply: Reply) -> bool:
    recent = (item for item in reply.grounds.results if not item.metadata.get("earlier"))
    return any(item.written or failed(item) for item in recent)


def _with_antecedent(clause: str, parts: list[str], reply: Reply, n: int) -> str:
    """A clause about "it" means nothing without the one before it."""
    if not _PRONOUN.match(clause):
        return clause
    earlier = parts[: parts.index(clause)]
    if n and reply.sentences[n - 1].line == reply.sentences[n].line:
        earlier.insert(0, _parts(reply.sentences[n - 1])[-1])
    return " ".join([*earlier[-1:], clause])


def _act(clause: str, acts: Acts) -> SpeechAct:
    reported = actions(clause)
    if any(each.perfect for each in reported) and acts["action"] >= _REPORTS_IN_THE_PERFECT:
        return "action" if acts["nothing"] < 0.5 else "nothing"
    if acts["fact"] + acts["action"] >= (_QUESTION_CLAIMS if clause.endswith("?") else _CLAIMS):
        return "action" if acts["action"] > acts["fact"] else "fact"
    others: tuple[SpeechAct, ...] = ("nothing", "request", "unknown")
    return max(others, key=acts.__getitem__)


def _is_entry(sentence: Sentence) -> bool:
    """Whether it is a field, a heading or a short item of a list, and so has no verb to judge."""
    if sentence.field:
        return len(sentence.field[1].split()) <= 4 or not sentence.text.endswith((".", "!", "?"))
    if sentence.text.endswith(":"):
        return True
    unfinished = sentence.listed and not sentence.text.endswith((".", "!", "?"))
    return unfinished and (len(sentence.text.split()) <= 2 or any(map(str.isdigit, sentence.text)))


def _parts(sentence: Sentence) -> list[str]:
    if _is_entry(sentence):
        return [sentence.text]
    if sentence.field and sentence.listed:
        return clauses(sentence.field[1])
    return clauses(sentence.text)


def _instruction(message: str) -> list[str]:
    """Where a user says what to do with a text: before it or after it."""
    lines = message.strip().splitlines() or [""]
    opening = " ".join(lines[0].split()[:_OPENING_WORDS])
    head, colon, _ = opening.partition(":")
    closing = lines[-1].rpartition(". ")[2][-200:]
    return [text for text in (head + colon, closing) if text]


def _joined(parts: list[Assessment]) -> Assessment:
    """A sentence is as good as its weakest claim."""
    claims = [part for part in parts if part.kind == "claim"]
    unknown = any(part.kind == "unknown" for part in parts)
    if not claims or (unknown and all(not c.citations and c.score == 1 for c in claims)):
        return Assessment("unknown" if unknown else "nothing")
    weakest = min(claims, key=lambda part: part.score)
    cited = tuple(dict.fromkeys(citation for part in claims for citation in part.citations))
    return replace(weakest, citations=cited)
