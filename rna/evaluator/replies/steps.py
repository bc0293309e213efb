"""Checks a step's arguments against a whole conversation, and not only its latest message."""

from __future__ import annotations

import json
import re
from asyncio import to_thread
from collections.abc import Iterator
from decimal import Decimal

from rna.contracts.base import Json
from rna.contracts.claims import StepVerdict
from rna.contracts.context import Context
from rna.contracts.seams import StepRequest
from rna.evaluator.checks import steps
from rna.evaluator.checks.citations import readable
from rna.evaluator.judges.base import Judge
from rna.evaluator.replies.amounts import Operands, candidates
from rna.evaluator.replies.briefing import sources, transcript
from rna.evaluator.replies.details import CURRENCIES, Detail, details, same
from rna.evaluator.replies.figures import is_small_count, recalled_amounts
from rna.evaluator.replies.grounds import Grounds, roughly_about
from rna.evaluator.replies.records import Value, spelt_out
from rna.evaluator.replies.totals import Total, differences, is_amount, recompute
from rna.text.english.words import coverage

_NOWHERE = "which is not in the user's words, the instructions or a tool's result"
_LARGEST_COUNT = 12
_MONEY = re.compile(r"\b(?:amount|price|cost|fee|refund|payment)s?\b(?! id| number)")


async def check_step(
    request: StepRequest, judge: Judge, accept: float, context: Context
) -> StepVerdict:
    grounds = await to_thread(Grounds, request)
    if request.tool.effect != "write":
        # A value that a model derived is checked as in a run, with all that the user has said.
        whole = request.model_copy(update={"question": grounds.user.text})
        return await steps.check_step(whole, judge, accept, context)
    arguments = await to_thread(_Arguments, request, grounds)
    problem = await to_thread(arguments.unknown_id)
    if not problem and judge.reasons:
        return await _by_judgement(request, grounds, judge, accept, context)
    problem = problem or await to_thread(lambda: arguments.ungrounded() or arguments.not_agreed())
    return StepVerdict(passed=not problem, score=0.0 if problem else 1.0, reason=problem)


async def _by_judgement(
    request: StepRequest, grounds: Grounds, judge: Judge, accept: float, context: Context
) -> StepVerdict:
    args = json.dumps(request.args, ensure_ascii=False, sort_keys=True)
    shown = await to_thread(sources, grounds, args, 3 * judge.window)
    premise = "".join([*shown, *transcript(grounds)])
    claim = (
        f"The user asked for or agreed to {request.tool.name} ({request.tool.description}) with "
        f"these arguments, the instructions allow it, and each argument is right: {args}"
    )
    (ruling,) = await judge.follows(context, "step", [(premise, claim)])
    passed = ruling.supports >= accept
    reason = None if passed else ruling.reason or "The verifier doubts the arguments."
    return StepVerdict(passed=passed, score=ruling.supports, reason=reason)


class _Arguments:
    """Each method gives what is wrong, or None."""

    def __init__(self, request: StepRequest, grounds: Grounds) -> None:
        self._request, self._grounds = request, grounds
        self._chosen = list(steps.chosen_values(request))
        self._known = [*grounds.values, *grounds.user_values]
        self._text = "\n".join(
            [grounds.user.text, request.instructions, readable(request.evidence)]
        )

    def unknown_id(self) -> str | None:
        accepted = [value.detail.text for value in self._grounds.values if value.role == "argument"]
        text = " ".join([self._text, *accepted])
        for name, value in self._chosen:
            if isinstance(value, str) and (missing := steps.unknown_identifiers(value, text)):
                return f"{name} has {missing[0]}, {_NOWHERE}."
        return None

    def ungrounded(self) -> str | None:
        for name, value in self._chosen:
            if not isinstance(value, str):
                if not any(self._is_grounded(_number(value, each)) for each in ("", name)):
                    return f"{name} is {value}, {_NOWHERE} and cannot be computed from them."
                continue
            for detail in details(value):
                free = detail.kind in ("id", "code") and value != detail.text
                if not free and not self._is_grounded(detail):
                    return f"{name} has {detail.text}, {_NOWHERE}."
            named = len(value.split()) <= 3 and value.istitle() and not details(value)
            if named and coverage(value, self._text) < 1:
                return f'{name} is "{value}", {_NOWHERE}.'
        return None

    def not_agreed(self) -> str | None:
        """The user has just named an amount, or agreed to one, and the step has another."""
        amounts = [
            (name, _number(value, name))
            for name, value in self._chosen
            if not isinstance(value, str) and _MONEY.search(spelt_out(name))
        ]
        offer = "".join(self._grounds.earlier_replies[-1:])
        asked, offered = (
            [Decimal(d.value) for d in details(text) if d.unit in CURRENCIES and d.value]
            for text in (self._request.question, offer)
        )
        if len(amounts) != 1 or not (stated := asked or offered):
            return None
        name, amount = amounts[0][0], Decimal(amounts[0][1].value)
        # An offer may give the price of each, and leave the multiplying to the step.
        multiple = not asked and any(amount % each == 0 for each in offered)
        if multiple or amount in (*asked, *offered, sum(stated)):
            return None
        return f"{name} is {amount}, but the user agreed to {stated[0]}."

    def _is_grounded(self, detail: Detail) -> bool:
        stated = (value for value in self._known if value.role != "count" or _is_count(detail))
        if any(same(detail, v.detail) or v.detail.value == detail.text for v in stated):
            return True
        if detail.kind == "code":
            return coverage(detail.text, self._text) == 1
        if detail.kind != "number":
            return False
        # "One more" and "none" are said in words, and how many follows from the rules.
        if _is_count(detail) and (Decimal(detail.value) <= 1 or self._was_offered(detail)):
            return True
        return self._recomputed(detail) is not None

    def _was_offered(self, count: Detail) -> bool:
        return any(same(count, d) for d in details(" ".join(self._grounds.earlier_replies[-2:])))

    def _recomputed(self, amount: Detail) -> Total | None:
        pool = roughly_about(
            self._grounds.values, self._grounds.subjects(*_texts(self._request.args))
        )
        others = [_number(v) for _, v in self._chosen if not isinstance(v, str)]
        beside = [
            total for each in others if each != amount for total in _stated(each, self._known)
        ]
        recalled = recalled_amounts(self._grounds)
        operands = Operands(
            shown=[total for total in beside if total.value > _LARGEST_COUNT],
            factors=[total for total in beside if total.value <= _LARGEST_COUNT] + self._sizes(),
            recalled=recalled,
            topical=pool,
            others=self._grounds.values,
        )
        # What is left to pay, once the step's other amounts are taken from a total.
        paid = sum((total.value for total in operands.shown), Decimal(0))
        rest = differences(recalled, [Total(paid, f"{paid:f}", ())])
        return recompute(amount, [rest, *candidates(operands)])

    def _sizes(self) -> list[Total]:
        sizes = [len(value) for value in self._request.args.values() if isinstance(value, list)]
        return [Total(Decimal(size), str(size), ()) for size in sizes]


def _number(value: int | float | Decimal, name: str = "") -> Detail:
    number = abs(Decimal(str(value))) / (100 if "cents" in spelt_out(name).split() else 1)
    precision = Decimal(1) if number == number.to_integral_value() else Decimal("0.01")
    return Detail("number", number, str(value), 0, 0, precision=precision)


def _is_count(detail: Detail) -> bool:
    return is_small_count(detail) and Decimal(detail.value) <= _LARGEST_COUNT


def _stated(number: Detail, values: list[Value]) -> list[Total]:
    return [Total.of(v) for v in values if is_amount(v) and same(number, v.detail)][:1]


def _texts(value: Json) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)
    elif isinstance(value, str):
        yield value
