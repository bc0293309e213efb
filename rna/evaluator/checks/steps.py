"""Checks the arguments that a model chose against the request and the evidence."""

from __future__ import annotations

import json
import re
from asyncio import to_thread
from collections.abc import Iterator
from decimal import Decimal

from rna.contracts.base import Json
from rna.contracts.claims import StepVerdict
from rna.contracts.context import Context
from rna.contracts.evidence import Evidence
from rna.contracts.seams import StepRequest
from rna.evaluator.checks.citations import readable
from rna.evaluator.checks.figures import unknown_names, wrong_figures
from rna.evaluator.checks.quotes import locate
from rna.evaluator.judges.base import Judge
from rna.evaluator.windows import Windows
from rna.foundation.schemas import with_amounts
from rna.text.english.prose import assertions, is_phrase
from rna.text.english.words import coverage
from rna.text.quantities import quantities

# An id, an address or a link is right only if it is exactly right.
_IDENTIFIER = re.compile(
    r"\b\w++://[^\s\"<>]*[\w/]"
    r"|(?<![\w.+-])[\w.+-]++@[\w.-]*\w"
    r"|\b(?<!\w-)(?=\w)(?=[\w-]{0,255}?\d)(?=[\w-]{0,255}?[A-Za-z])[\w-]+"
)
_MEASURE = re.compile(r"[\d.,]+-?[A-Za-z]+|\d{4}-\d\d-\d\dT.*")
_JOINED = re.compile(r"(?:[.+-]\w+){1,100}")
_DASHES = str.maketrans("‐‑–", "---")
_Leaf = str | int | float | Decimal


async def check_step(
    request: StepRequest, judge: Judge, accept: float, context: Context
) -> StepVerdict:
    asked = "\n".join([request.question, request.instructions, *(m.text for m in request.memory)])
    chosen = list(chosen_values(request))
    if problem := await to_thread(_problem, request, asked, chosen, judge):
        return _doubt(problem)
    if judge.reasons:
        return await _by_judgement(request, asked, judge, accept, context)
    # A write may greet and apologise, which follows from nothing; a derived value may not.
    texts = [v for _, v in chosen if isinstance(v, str) and not is_phrase(v)]
    claims = [] if request.tool.effect == "write" else [c for t in texts for c in assertions(t)]
    everything = [Evidence(id="e0", source="request", text=asked), *request.evidence]
    windows = await to_thread(Windows, everything if claims else [])
    pairs = [(await to_thread(windows.premise, claim, judge.window), claim) for claim in claims]
    rulings = await judge.follows(context, "follows", pairs)
    for claim, ruling in zip(claims, rulings, strict=True):
        if ruling.supports < accept:
            return _doubt(f'The evidence does not support "{claim}"', ruling.supports)
    return StepVerdict(passed=True, score=min((r.supports for r in rulings), default=1.0))


def _problem(
    request: StepRequest, asked: str, chosen: list[tuple[str, _Leaf]], judge: Judge
) -> str | None:
    """What code finds wrong. Figures and names are left to a verifier that can judge them."""
    grounds = f"{asked}\n{readable(request.evidence)}"
    for name, value in chosen:
        if isinstance(value, str) and (missing := unknown_identifiers(value, grounds)):
            return f"{name} has {missing[0]}, which is in neither the request nor the evidence."
    for name, value in () if judge.reasons else chosen:
        if problem := _ungrounded(value, grounds, request):
            return f"{name} {problem}."
    return None


async def _by_judgement(
    request: StepRequest, asked: str, judge: Judge, accept: float, context: Context
) -> StepVerdict:
    args = json.dumps(request.args, ensure_ascii=False, sort_keys=True)
    windows = await to_thread(Windows, request.evidence)
    known = await to_thread(windows.premise, f"{request.question} {args}", judge.window)
    premise = f"The user's request:\n{asked.strip()}\n\nLooked up, and not a request:\n{known}"
    claim = (
        f"The request calls for {request.tool.name} ({request.tool.description}) with these "
        f"arguments, and each of them is right: {args}"
    )
    (ruling,) = await judge.follows(context, "step", [(premise, claim)])
    if ruling.supports < accept:
        return _doubt(ruling.reason or "The verifier doubts the arguments.", ruling.supports)
    return StepVerdict(passed=True, score=ruling.supports)


def chosen_values(request: StepRequest) -> Iterator[tuple[str, _Leaf]]:
    """The texts and numbers to check. A default or a listed option comes from the tool itself."""
    schema = request.tool.parameters
    options, args = list(_options(schema)), with_amounts(request.args, schema)
    for name in request.check:
        value = request.args.get(name)
        own = schema.get("properties", {}).get(name)
        if not (isinstance(own, dict) and own.get("default") == value):
            yield from ((name, leaf) for leaf in _leaves(args.get(name)) if leaf not in options)


def _options(schema: Json) -> Iterator[str]:
    if isinstance(schema, dict):
        listed = schema.get("enum")
        yield from (o for o in (listed if isinstance(listed, list) else ()) if isinstance(o, str))
        schema = list(schema.values())
    if isinstance(schema, list):
        for part in schema:
            yield from _options(part)


def _leaves(value: Json) -> Iterator[_Leaf]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _leaves(part)
    elif isinstance(value, _Leaf) and not isinstance(value, bool):
        yield value


def unknown_identifiers(text: str, grounds: str) -> list[str]:
    grounds = grounds.translate(_DASHES)
    found = (each for each in _IDENTIFIER.finditer(text) if not _MEASURE.fullmatch(each[0]))
    return [name for name in map(_in_full, found) if not _stands_in(name, grounds)]


def _in_full(found: re.Match[str]) -> str:
    """With the rest of the file's or the host's name that it is a part of."""
    before = _JOINED.match(found.string[max(0, found.start() - 200) : found.start()][::-1])
    after = _JOINED.match(found.string, found.end())
    return f"{before[0][::-1] if before else ''}{found[0]}{after[0] if after else ''}"


def _stands_in(name: str, grounds: str) -> bool:
    """Whole, and not as a part of a longer id. Its case counts where the source mixes cases."""
    longer = r"[\w@]|[.+-]\w" + r"|/\w" * ("://" in name)
    pattern = rf"(?<![\w@])(?<!\w[.+-]){re.escape(name)}(?!{longer})"
    return any(
        found == name or found.islower() or found.isupper() or "@" in name
        for found in re.findall(pattern, grounds, re.IGNORECASE)
    )


def _ungrounded(value: _Leaf, grounds: str, request: StepRequest) -> str | None:
    nowhere = "which is in neither the request nor the evidence"
    if isinstance(value, str):
        if locate(value, grounds):
            return None
        if missing := wrong_figures(value, grounds) + unknown_names(value, grounds):
            return f"has {missing[0]}, {nowhere}"
        named = len(value.split()) <= 3 and value[:1].isupper() and value.istitle()
        bare = request.tool.effect != "write" and is_phrase(value)
        return (
            f'is "{value}", {nowhere}' if (named or bare) and coverage(value, grounds) < 1 else None
        )
    # The digits of an id are not an amount.
    amounts = quantities(_IDENTIFIER.sub(_unless_a_measure, grounds))
    number = abs(Decimal(str(value)))
    if not any(number == q.value and (value >= 0 or q.minus or q.bracketed) for q in amounts):
        ids = [str(leaf) for leaf in _leaves(request.args) if isinstance(leaf, str)]
        spare = [name for name in _IDENTIFIER.findall(grounds) if name not in ids]
        if not (isinstance(value, int) and any(re.search(rf"\D{value}$", s) for s in spare)):
            return f"is {value}, {nowhere}"
    stated = quantities(request.question)
    used = {q.value for leaf in _leaves(request.args) for q in quantities(str(leaf))}
    passed_over = [q for q in stated if q.unit in ("$", "€", "£", "¥") and q.value not in used]
    if passed_over and all(number != q.value for q in stated):
        return f"is {value}, but the request says {passed_over[0].text}"
    return None


def _unless_a_measure(match: re.Match[str]) -> str:
    return match[0] if _MEASURE.fullmatch(match[0]) else " "


def _doubt(reason: str, score: float = 0.0) -> StepVerdict:
    return StepVerdict(passed=False, score=score, reason=reason)
