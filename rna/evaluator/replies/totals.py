"""Recomputes a figure that no source states, as a count, sum, difference or multiple of others.

Enough operands can make any number. So the candidates come in families, the likeliest first, and
a family is passed over when it would let a wrong figure match by chance too often.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain, combinations, islice, product

from rna.evaluator.replies.details import Detail, details
from rna.evaluator.replies.records import Node, Value

CHANCE = 0.06
"""The most that a wrong figure of about the right size may match a candidate."""
_MOST_CANDIDATES = 5000
_MOST_OPERANDS = 40
_MOST_IN_A_SUBSET = 10
_NARROWEST = 40
"""A small figure is compared with this many of its neighbours."""


@dataclass(frozen=True)
class Total:
    """A number, how it was computed, and the values that it comes from."""

    value: Decimal
    formula: str
    parts: tuple[Value, ...]

    @classmethod
    def of(cls, value: Value) -> Total:
        number = abs(Decimal(value.detail.value))
        return cls(number, f"{number:f}", (value,))

    @property
    def operand(self) -> str:
        return f"({self.formula})" if " " in self.formula else self.formula


def recompute(figure: Detail, families: Iterable[Iterable[Total]]) -> Total | None:
    """The first candidate that equals ``figure``, among the families that are sparse enough."""
    target = Decimal(figure.value) / figure.precision
    reach = max(target / 2, Decimal(_NARROWEST // 2))
    near: set[int] = set()
    for family in families:
        found: dict[int, Total] = {}
        for total in islice(family, _MOST_CANDIDATES):
            steps = total.value / figure.precision
            # Only cents are rounded to. A whole number would take in too many sums.
            whole = figure.precision == 1 and steps != steps.to_integral_value()
            if abs(steps - target) <= reach and not whole:
                found.setdefault(int(steps + Decimal("0.5")), total)
        if len(near.union(found)) - 1 <= CHANCE * float(2 * reach):
            if match := found.get(int(target)):
                return match
            near.update(found)
    return None


def added(totals: Sequence[Total]) -> Total:
    parts = tuple(part for total in totals for part in total.parts)
    formula = " + ".join(total.formula for total in totals)
    return Total(sum((total.value for total in totals), Decimal(0)), formula, parts)


def runs(totals: Sequence[Total]) -> Iterator[Total]:
    """The sums of neighbours, as when a list ends with its total."""
    totals = totals[-_MOST_OPERANDS:]
    return (added(totals[a:b]) for a, b in combinations(range(len(totals) + 1), 2) if b - a > 1)


def subsets(totals: Sequence[Total]) -> Iterator[Total]:
    sizes = range(2, len(totals) + 1 if len(totals) <= _MOST_IN_A_SUBSET else 3)
    return (added(chosen) for size in sizes for chosen in combinations(totals, size))


def differences(these: Sequence[Total], those: Sequence[Total]) -> Iterator[Total]:
    for pair in product(distinct(these), distinct(those)):
        less, more = sorted(pair, key=lambda total: total.value)
        if less.value != more.value:
            formula = f"{more.formula} - {less.operand}"
            yield Total(more.value - less.value, formula, more.parts + less.parts)


def sums(these: Sequence[Total], those: Sequence[Total]) -> Iterator[Total]:
    pairs = product(distinct(these), distinct(those))
    return (added(pair) for pair in pairs if pair[0].parts != pair[1].parts)


def multiples(totals: Iterable[Total], factors: Sequence[Total]) -> Iterator[Total]:
    factors = [factor for factor in distinct(factors) if factor.value not in (0, 1)]
    for total in totals if factors else ():
        for by in factors:
            formula = f"{total.operand} * {by.operand}"
            yield Total(total.value * by.value, formula, total.parts + by.parts)


def distinct(totals: Iterable[Total]) -> list[Total]:
    first: dict[Decimal, Total] = {}
    for total in islice(totals, _MOST_CANDIDATES):
        first.setdefault(total.value, total)
    return list(first.values())[:_MOST_OPERANDS]


def columns(values: Iterable[Value]) -> list[list[Value]]:
    """The numbers that one field has across the records of one list, such as items' prices."""
    found: dict[tuple[Node, tuple[str, ...]], list[Value]] = defaultdict(list)
    for value in values:
        if value.role != "stated" or not is_amount(value):
            continue
        for depth in range(len(value.trail) - 2, -1, -1):
            holder, member = value.trail[depth : depth + 2]
            if holder.shape == "list" or details(member.key):
                found[holder, tuple(node.key for node in value.trail[depth + 2 :])].append(value)
                break
    return list(found.values())


def column_totals(column: Sequence[Value]) -> Iterator[Total]:
    """A column's sum. With both signs in it: what came in, what went out, and the balance."""
    signed = [(value.trail[-1].text.startswith("-"), Total.of(value)) for value in column]
    sides = [[total for minus, total in signed if minus == side] for side in (False, True)]
    totals = [added(side) for side in sides if side]
    return chain(totals, differences(totals[:1], totals[1:]))


def tallies(count: Value) -> Iterator[Total]:
    """How many of a list's records share a field's value, such as the available ones."""
    records = count.trail[-1].children
    alike = Counter((f.key, f.text) for record in records for f in record.children if f.text)
    return (Total(Decimal(n), str(n), (count,)) for n in sorted(set(alike.values())) if n > 1)


def is_amount(value: Value) -> bool:
    """Whether it is a number that can be added up, and not an id that is written in digits."""
    is_id = bool(value.trail) and value.trail[-1].key in value.owners
    return value.detail.kind == "number" and not is_id
