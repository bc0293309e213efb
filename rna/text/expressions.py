"""Parses the arithmetic that people write, and works it out exactly. Nothing is executed."""

from __future__ import annotations

import re
from dataclasses import dataclass
from decimal import Context
from fractions import Fraction

SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
DIGITS = (
    r"(?:[0-9]{1,3}(?:,[0-9]{3}){1,9}(?![0-9])|[0-9]{1,40})(?:\.[0-9]{1,40})?"
    r"|(?<![\w.])\.[0-9]{1,40}"
)
_LONGEST = 600
_DEEPEST = 30
_HIGHEST_POWER = 100
_MOST_BITS = 20_000
_ROOT_DIGITS = 60
_SYMBOLS = {"−": "-", "–": "-", "×": "*", "x": "*", "÷": "/", "[": "(", "]": ")", "**": "^"}
_TOKEN = re.compile(
    rf"[\s$€£¥]*(?:(?P<digits>{DIGITS})(?P<percent> ?%)?(?: ?(?P<scale>{'|'.join(SCALES)}))?"
    r"|(?P<symbol>\*\*|[-−–+*×x/÷^()\[\]]))"
)


class BadExpression(ValueError):
    """The text is not arithmetic, or has no value."""


@dataclass(frozen=True)
class Number:
    """A number in a parsed arithmetic expression.

    Attributes:
        text: The number as it was written.
        face: The value of its digits, before any percent sign or scale is applied.
        percent: Whether a percent sign follows it.
        scale: The multiplier from a word such as "million", or 1.
        bracketed: Whether it stands alone in brackets, which in accounts means that it is negative.
    """

    text: str
    face: Fraction
    percent: bool = False
    scale: int = 1
    bracketed: bool = False


@dataclass(frozen=True)
class Operation:
    """An operator and its operands in a parsed arithmetic expression.

    Attributes:
        symbol: One of ``+``, ``-``, ``*``, ``/`` and ``^``.
        left: The left operand. It is zero for a leading sign.
        right: The right operand.
    """

    symbol: str
    left: Expression
    right: Expression


Expression = Number | Operation
ZERO = Number("0", Fraction(0))


def parse(text: str) -> Expression:
    """Parse arithmetic such as ``(1,250 - 300) * 19%``, or raise `BadExpression`."""
    text = text.strip()
    if len(text) > _LONGEST:
        raise BadExpression(f"it is longer than {_LONGEST} characters")
    tokens: list[str | Number] = []
    position = 0
    while position < len(text):
        token = _TOKEN.match(text, position)
        if token is None:
            raise BadExpression(f"{text[position:].split()[0]!r} is not a number or an operator")
        position = token.end()
        if token["symbol"]:
            tokens.append(_SYMBOLS.get(token["symbol"], token["symbol"]))
        else:
            face = Fraction(token["digits"].replace(",", ""))
            scale = SCALES.get(token["scale"], 1)
            tokens.append(Number(token[0].strip(), face, bool(token["percent"]), scale))
    tokens.reverse()
    expression = _sum(tokens, 0)
    if tokens:
        raise BadExpression("an operator or a bracket is missing")
    return expression


def value(expression: Expression, *, accounting: bool = False) -> Fraction:
    """Work out an expression. With ``accounting``, a number alone in brackets is negative."""
    if isinstance(expression, Number):
        sign = -1 if accounting and expression.bracketed else 1
        return sign * expression.face * expression.scale / (100 if expression.percent else 1)
    left = value(expression.left, accounting=accounting)
    right = value(expression.right, accounting=accounting)
    try:
        match expression.symbol:
            case "+":
                return left + right
            case "-":
                return left - right
            case "*":
                return left * right
            case "/":
                return left / right
            case _:
                return _power(left, right)
    except (ZeroDivisionError, OverflowError) as error:
        raise BadExpression("it divides by zero or overflows") from error


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    bits = (base.numerator.bit_length() + base.denominator.bit_length()) * abs(exponent)
    if abs(exponent) > _HIGHEST_POWER or bits > _MOST_BITS:
        raise BadExpression("a power is too large")
    if base < 0 and exponent.denominator > 1:
        raise BadExpression("it takes a root of a negative number")
    if exponent.denominator == 1 or not base:
        return Fraction(base**exponent)
    context = Context(prec=_ROOT_DIGITS)
    base_, exponent_ = (context.divide(*each.as_integer_ratio()) for each in (base, exponent))
    return Fraction(context.power(base_, exponent_))


def _sum(tokens: list[str | Number], depth: int) -> Expression:
    left = _product(tokens, depth)
    while tokens and tokens[-1] in ("+", "-"):
        left = Operation(str(tokens.pop()), left, _product(tokens, depth))
    return left


def _product(tokens: list[str | Number], depth: int) -> Expression:
    left = _factor(tokens, depth)
    while tokens and tokens[-1] in ("*", "/"):
        left = Operation(str(tokens.pop()), left, _factor(tokens, depth))
    return left


def _factor(tokens: list[str | Number], depth: int) -> Expression:
    if depth > _DEEPEST:
        raise BadExpression("it is nested too deeply")
    token = tokens.pop() if tokens else None
    if token in ("-", "+"):
        return Operation(str(token), ZERO, _factor(tokens, depth + 1))
    base: Expression
    if token == "(":
        base = _sum(tokens, depth + 1)
        if not tokens or tokens.pop() != ")":
            raise BadExpression("a bracket is not closed")
        if isinstance(base, Number):
            base = Number(base.text, base.face, base.percent, base.scale, bracketed=True)
    elif isinstance(token, Number):
        base = token
    else:
        raise BadExpression("a number is missing")
    if tokens and tokens[-1] == "^":
        return Operation(str(tokens.pop()), base, _factor(tokens, depth + 1))
    return base
