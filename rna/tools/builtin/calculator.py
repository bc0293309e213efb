"""Decimal arithmetic, by the same parser that the evaluator checks a claim's sums with."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from decimal import Context, Decimal
from fractions import Fraction
from typing import Annotated, Unpack

from pydantic import Field

from rna.errors import CallFailed
from rna.text.expressions import BadExpression, Expression, Number, parse, value
from rna.tools.definitions.failures import takes_failed_if
from rna.tools.definitions.functions import FunctionTool, from_function
from rna.tools.registry import ToolOptions

_ROUNDED_DIGITS = 28
_MOST_BITS = 4000
_NAME = re.compile(r"\b[A-Za-z_]\w*")


@takes_failed_if
def calculator(**options: Unpack[ToolOptions]) -> FunctionTool:
    """Make the tool ``calculate``, which works out arithmetic in exact decimals.

    It reads nothing but its arguments, so its results are trusted by default.

    Args:
        **options: Any of `ToolOptions`, such as ``name``.

    Example:
        >>> Agent(model="openai:gpt-4.1", tools=[calculator()])
    """
    return from_function(calculate, {"trusted": True, **options})


def calculate(
    expression: str,
    values: dict[str, Decimal] | None = None,
    places: Annotated[int, Field(ge=0, le=_ROUNDED_DIGITS)] | None = None,
) -> str:
    """Work out arithmetic exactly: + - * / ^, brackets and percentages, as in
    "(1,250.50 - 300) * 19%". To use an earlier result, give it a name in values, as in
    "total / 12". places rounds to that many decimal places, halves away from zero."""
    try:
        parsed = parse(_with_values(expression, values or {}))
        result = value(parsed)
        if max(result.numerator.bit_length(), result.denominator.bit_length()) > _MOST_BITS:
            raise BadExpression("its result has too many digits")
    except BadExpression as error:
        raise CallFailed(f"the expression cannot be worked out: {error}") from None
    exact = Context(prec=_MOST_BITS)
    if _takes_a_root(parsed) or (places is None and not _terminates(result)):
        result = Fraction(Context(prec=_ROUNDED_DIGITS).divide(*result.as_integer_ratio()))
    if places is None:
        return format(exact.divide(*result.as_integer_ratio()), "f")
    units = math.floor(abs(result) * 10**places + Fraction(1, 2))
    return format(exact.scaleb(units if result > 0 else -units, -places), "f")


def _with_values(expression: str, values: Mapping[str, Decimal]) -> str:
    def number(name: re.Match[str]) -> str:
        if (given := values.get(name[0])) is None:
            return name[0]
        if abs(given.adjusted()) >= 40:
            raise BadExpression(f"{name[0]} has too many digits")
        return f"({given:f})"

    return _NAME.sub(number, expression)


def _terminates(fraction: Fraction) -> bool:
    return pow(10, fraction.denominator.bit_length(), fraction.denominator) == 0


def _takes_a_root(expression: Expression) -> bool:
    if isinstance(expression, Number):
        return False
    root = expression.symbol == "^" and value(expression.right).denominator > 1
    return root or _takes_a_root(expression.left) or _takes_a_root(expression.right)
