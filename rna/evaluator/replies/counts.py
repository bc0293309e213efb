"""What a small number in a reply may count: a list's records, or the time between two times."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import combinations

from rna.evaluator.replies.details import Detail
from rna.evaluator.replies.records import Value, overlap
from rna.evaluator.replies.totals import Total, is_amount, tallies

_MOST_TIMES = 20
_MOST_LISTINGS = 2


def record_counts(name: frozenset[str], pool: Sequence[Value]) -> Iterator[Total]:
    """The lists that ``name`` fits. A word such as "options" means what the latest results list."""
    counts = [value for value in pool if value.role == "count"]
    named = [count for count in counts if overlap(name, count.label)]
    stated = any(v.trail and is_amount(v) and overlap(name, v.label) > 1 for v in pool)
    listings = [] if stated else [count for count in counts if _is_a_listing(count)]
    for count in named or listings[:_MOST_LISTINGS]:
        yield Total.of(count)
        yield from tallies(count)


def durations(figure: Detail, times: Sequence[Value]) -> Iterator[Total]:
    """The hours or the odd minutes between two of ``times``, whichever ``figure`` is in."""
    for one, other in combinations(times[:_MOST_TIMES], 2):
        hours, minutes = divmod((_minutes(other) - _minutes(one)) % 1440, 60)
        length = hours + Decimal(minutes) / 60 * (figure.precision < 1)
        yield Total(length if figure.unit == "hour" else Decimal(minutes), "", (one, other))


def _is_a_listing(count: Value) -> bool:
    """Whether it counts a whole result, or the records that a result consists of."""
    records = count.trail[-1].children
    nested = len(count.trail) == 2 and len(records) > 1 and all(r.children for r in records)
    return len(count.trail) == 1 or nested


def _minutes(value: Value) -> int:
    hours, minutes = str(value.detail.value).split(":")
    return int(hours) * 60 + int(minutes)
