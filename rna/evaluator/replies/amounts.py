"""The sums that a conversation is likely to make, in the order in which they are tried."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from rna.evaluator.replies.details import CURRENCIES
from rna.evaluator.replies.records import Value
from rna.evaluator.replies.totals import (
    Total,
    column_totals,
    columns,
    differences,
    distinct,
    is_amount,
    multiples,
    runs,
    subsets,
    sums,
)

_LARGEST_COUNT = 20


@dataclass(frozen=True)
class Operands:
    """Every one of them is borne out by the grounds."""

    shown: Sequence[Total]
    """The figures that stand beside the one to recompute, in reading order."""
    factors: Sequence[Total]
    """The counts and percentages that stand beside it."""
    recalled: Sequence[Total]
    """The figures of the last few replies."""
    topical: Sequence[Value]
    """The values of the records that are being talked about."""
    others: Sequence[Value]


def candidates(operands: Operands) -> Iterator[Iterable[Total]]:
    shown, factors, recalled = operands.shown, operands.factors, operands.recalled
    yield chain(runs(shown), multiples(shown, factors), differences(shown, shown))
    yield recalled

    topical = columns(operands.topical)
    counts = [*factors, *_counts(operands.topical)]
    whole = [total for column in topical for total in column_totals(column)]
    yield whole
    yield chain(sums(shown, shown), multiples(runs(shown), factors))
    yield multiples(shown, counts)
    rates = [Total.of(v) for v in operands.topical if not v.trail and v.detail.unit in CURRENCIES]
    yield multiples(rates, counts)
    yield multiples(whole, counts)
    yield chain(differences(shown, recalled), sums(shown, recalled))
    yield differences(shown, whole)
    yield multiples(chain(runs(shown), differences(shown, shown)), counts)
    yield chain(runs(recalled), differences(recalled, recalled), multiples(recalled, counts))
    yield differences(recalled, whole)
    yield (total for column in topical for total in subsets([Total.of(v) for v in column]))
    yield chain(sums([*shown, *recalled], rates), differences(list(runs(shown)), whole))
    yield multiples(differences([*shown, *runs(shown)], whole), counts)

    amounts = [v for v in operands.others if v.role != "count" and is_amount(v)]
    yield map(Total.of, amounts)
    every = columns(operands.others)
    yield (total for column in every for total in column_totals(column))
    yield (total for alike in _across_results(every) for total in subsets(alike))
    priced = distinct(Total.of(v) for v in operands.topical if v.role != "count" and is_amount(v))
    yield chain(differences(priced, priced), sums(priced, priced))
    yield multiples(priced, counts)


def _counts(values: Iterable[Value]) -> list[Total]:
    """The lengths of named lists: what a price for each person or item is multiplied by."""
    counts = (Total.of(value) for value in values if value.role == "count" and value.label)
    return [count for count in counts if count.value <= _LARGEST_COUNT]


def _across_results(every: Sequence[Sequence[Value]]) -> Iterable[list[Total]]:
    """The same column's total in each result of a tool, such as the cost of each order."""
    alike: dict[tuple[str, frozenset[str], bool], list[Total]] = defaultdict(list)
    for column in every:
        for total in list(column_totals(column))[:2]:
            first = total.parts[0]
            alike[first.source.tool, first.label, first.trail[-1].text[:1] == "-"].append(total)
    return alike.values()
