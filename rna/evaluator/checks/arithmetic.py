"""Checks a calculation: its operands come from the evidence, and its result is the one claimed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

from rna.contracts.claims import FindingKind
from rna.text.expressions import SCALES, ZERO, BadExpression, Expression, Number, parse, value
from rna.text.quantities import Quantity, declared_scales, quantities

_CONVERSIONS = frozenset({100, *SCALES.values()})
_UNSTATED = frozenset(SCALES.values())
_PERIODS = {
    2: "half|semi",
    4: "quarter",
    7: "week",
    12: "month",
    24: "hour",
    52: "week",
    60: "minute|second",
    365: "day|daily",
}
_RUN = re.compile(rf"(?:[-−–+*×/÷^()\[\]0-9.,%$€£¥ ]|(?<= )x(?= )|{'|'.join(SCALES)})+")
_OPERATOR = re.compile(r"[0-9%)\]n] ?[-−–+*×x/÷^]")
_PERCENT_ASKED = re.compile(r"percent|%|proportion|\b(?:rate|ratio|margin|share|growth)\b", re.I)
_FELL = re.compile(
    r"\b(?:decreas|declin|fell|fall|drop|reduc|down\b|lower|less\b|loss|shr[aiu]nk|fewer|minus"
    r"|negative)",
    re.IGNORECASE,
)
_ROSE = re.compile(r"\b(?:increased|rose|grew|gained|up by)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Worked:
    """The figure in the claim that the calculation gives, or else what is wrong."""

    result: Quantity | None = None
    fault: tuple[FindingKind, str] | None = None


def written_out(text: str) -> str | None:
    """The calculation in a sentence such as "It rose by (302 - 148) / 148 = 104%"."""
    if not re.search("[=≈]", text):
        return None
    for run in _RUN.finditer(text):
        before, after = text[: run.start()].rstrip(), text[run.end() :]
        if not (before.endswith(("=", "≈")) or after.startswith(("=", "≈"))):
            continue
        # A year or a bracket of the sentence around it may cling to either end.
        words = run[0].strip(" .,").split(" ")
        for skipped in range(min(len(words), 4)):
            candidate = " ".join(words[skipped:])
            for trimmed in (candidate, candidate.removeprefix("("), candidate.removesuffix(")")):
                if _OPERATOR.search(trimmed) and _parses(trimmed):
                    return trimmed
    return None


def work_out(calculation: str, claim: str, evidence: str, question: str = "") -> Worked:
    """``evidence`` is the text that the operands must come from; ``question`` may give some."""
    formula, *stated = re.split("[=≈]", calculation)
    try:
        expression = parse(formula)
        exact = list(dict.fromkeys((value(expression), value(expression, accounting=True))))
    except BadExpression as error:
        return Worked(fault=("reasoning_error", f"{calculation} cannot be worked out: {error}."))
    known = quantities(f"{evidence}\n{question}")
    declared = declared_scales(evidence)
    scales: set[int] = set()
    taken: list[Quantity] = []
    for operand in _taken_from_evidence(expression, f"{claim} {question}"):
        matches = [figure for figure in known if _is(operand, figure, declared)]
        for figure in matches if operand.scale == 1 else ():
            scales |= {figure.scale} if figure.scale > 1 else declared or _UNSTATED
        taken += matches
        if not matches:
            message = f"{operand.text}, in {formula.strip()}, is not in the evidence."
            return Worked(fault=("invented_detail", message))
    rest = claim.replace(formula.strip(), " ")
    percent_meant = bool(_PERCENT_ASKED.search(f"{rest} {question}"))
    for text in (*stated[-1:], rest):
        results = [
            figure
            for figure in quantities(text)
            for number in exact
            if _has_sign(figure, number, rest)
            and any(
                map(figure.rounds, _readings(expression, number, figure, scales, percent_meant))
            )
        ]
        if not results:
            shown = f"{Decimal(exact[0].numerator) / exact[0].denominator:,.6f}".rstrip("0")
            message = f"{formula.strip()} is {shown.rstrip('.')}, which the claim does not state."
            return Worked(fault=("reasoning_error", message))
    if _only_adds(expression) and all(_is_relabelled(result, taken) for result in results):
        message = f"{results[-1].text} is not in the unit of {taken[0].text}, which it comes from."
        return Worked(fault=("reasoning_error", message))
    return Worked(result=results[-1])


def _only_adds(expression: Expression) -> bool:
    if isinstance(expression, Number):
        return True
    return expression.symbol in "+-" and all(map(_only_adds, (expression.left, expression.right)))


def _is_relabelled(result: Quantity, operands: list[Quantity]) -> bool:
    """Whether a sum of money or the like has lost the unit or the scale that all its parts have."""
    units = {each.unit for each in operands}
    if result.unit is None or len(units) != 1 or None in units:
        return False
    scaled = all(each.scale > 1 for each in operands)
    bare = scaled and result.scale == 1 and 0 < result.face <= sum(each.face for each in operands)
    return result.unit not in units or bare


def _parses(text: str) -> bool:
    try:
        return not isinstance(parse(text), Number)
    except BadExpression:
        return False


def _is(operand: Number, figure: Quantity, declared: set[int]) -> bool:
    if figure.ordinal or (operand.percent and figure.unit not in (None, "%")):
        return False
    if figure.spelt and ("." in operand.text or operand.percent != (figure.unit == "%")):
        return False
    written = operand.face * operand.scale
    if operand.face == figure.face and (operand.scale == 1 or figure.scale == 1):
        return True
    return (
        written == figure.value
        or (figure.unit == "%" and not operand.percent and written * 100 == figure.face)
        or any(written == figure.face * scale for scale in declared)
    )


def _taken_from_evidence(expression: Expression, wording: str) -> Iterator[Number]:
    """Every operand but the constants that a formula brings with it."""
    if isinstance(expression, Number):
        yield expression
        return
    for side, other in ((expression.left, expression.right), (expression.right, expression.left)):
        if not (isinstance(side, Number) and _constant(side, expression.symbol, other, wording)):
            yield from _taken_from_evidence(side, wording)


def _constant(number: Number, symbol: str, other: Expression, wording: str) -> bool:
    if number is ZERO or not number.face:
        return True
    if symbol in "+-":
        # x / y - 1, 1 - 15%, and the 1 that makes a span of years inclusive
        whole = number.face == (100 if number.percent else 1)
        return whole and (not isinstance(other, Number) or other.percent or other.face < 1)
    if symbol == "^":
        return number.face <= 50
    period = _PERIODS.get(int(number.face)) if number.face.denominator == 1 else None
    return (
        (number.face in _CONVERSIONS and (symbol == "*" or number.face > 100 or other != ZERO))
        or number.face == _addends(other) > 1
        or bool(period and re.search(period, wording, re.IGNORECASE))
    )


def _addends(expression: Expression) -> int:
    """How many things are summed, for telling the divisor of an average."""
    if isinstance(expression, Number) or expression.symbol not in "+-" or expression.left is ZERO:
        return 1
    chained = not isinstance(expression.left, Number) and expression.left.symbol == "+"
    if isinstance(expression.right, Number) or chained:
        return _addends(expression.left) + 1
    return 2


def _is_fraction_of_one(expression: Expression) -> bool:
    """Whether the value must be multiplied by 100 to be read as a percentage."""
    if isinstance(expression, Number):
        return expression.percent
    left, right = expression.left, expression.right
    if expression.symbol == "*" and any(
        isinstance(side, Number) and side.face == 100 and not side.percent for side in (left, right)
    ):
        return False
    averaging = isinstance(right, Number) and right.face == _addends(left)
    if expression.symbol == "/" and not averaging:
        return True
    return _is_fraction_of_one(left) or _is_fraction_of_one(right)


def _readings(
    expression: Expression, exact: Fraction, figure: Quantity, scales: set[int], percent_meant: bool
) -> list[Fraction]:
    """What ``figure`` may show as its digits. ``scales`` are those that the operands may be in.

    Where the evidence names no scale at all, the figure's own is taken on trust.
    """
    fraction = _is_fraction_of_one(expression)
    if figure.unit == "%":
        times_100 = isinstance(expression, Number) or expression.symbol != "*"
        return [exact * 100] if fraction and times_100 else [exact, exact * 100][: 1 + fraction]
    if scales == _UNSTATED:
        scales = {figure.scale}
    readings = [exact * scale / figure.scale for scale in (1, *sorted(scales))]
    if figure.scale == 1 and fraction and percent_meant:
        readings.append(exact * 100)
    # Anything is "0 billion".
    return readings if figure.face else [exact]


def _has_sign(figure: Quantity, exact: Fraction, claim: str) -> bool:
    if not figure.face:
        return True
    if exact > 0:
        return not figure.minus
    fell = bool(_FELL.search(claim)) and not _ROSE.search(claim)
    return figure.minus or figure.bracketed or fell
