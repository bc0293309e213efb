"""Estimates with 95% intervals. Resampling is seeded, so a report is the same each time."""

from __future__ import annotations

import math
from collections.abc import Iterable

from rna.contracts.base import Frozen
from rna.foundation.wilson import Z_95, wilson

_RESAMPLES = 2000
_FEW = 30
_NORMAL_FROM = 500


class Estimate(Frozen):
    """``value`` is None when ``n`` is 0, and a bound is None when so few cannot give it."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    n: int = 0

    def text(self, form: str = "{:.3f}") -> str:
        if self.value is None:
            return "-"
        low, high = ("?" if end is None else form.format(end) for end in (self.low, self.high))
        return f"{form.format(self.value)} ({low} to {high})"


def share(outcomes: Iterable[bool | float | None]) -> Estimate:
    """Wilson's interval. Here and below, None is a case that does not count."""
    known = [each for each in outcomes if each is not None]
    if not (n := len(known)):
        return Estimate()
    low, high = wilson(sum(known), n)
    return Estimate(value=sum(known) / n, low=low, high=high, n=n)


def mean(values: Iterable[float | None]) -> Estimate:
    """A percentile bootstrap, which the normal interval replaces for large samples."""
    import numpy as np

    known = np.array([each for each in values if each is not None], dtype=float)
    # A few equal values would give an interval of no width.
    if (n := len(known)) < _FEW and len(set(known)) < 2:
        return Estimate(value=known[0] if n else None, n=n)
    value = float(known.mean())
    if n >= _NORMAL_FROM:
        half = Z_95 * float(known.std(ddof=1)) / math.sqrt(n)
        return Estimate(value=value, low=value - half, high=value + half, n=n)
    means = np.random.default_rng(0).choice(known, (_RESAMPLES, n)).mean(axis=1)
    low, high = np.quantile(means, [0.025, 0.975])
    return Estimate(value=value, low=low, high=high, n=n)


def fraction(values: Iterable[float | None]) -> Estimate:
    """The mean of scores from 0 to 1. Equal ones take Wilson's interval, which has a width."""
    known = [each for each in values if each is not None]
    return share(known) if len(set(known)) < 2 else mean(known)


def quantile(values: Iterable[float | None], q: float) -> Estimate:
    """The nearest rank, between the order statistics that bound it whatever the distribution."""
    known = sorted(each for each in values if each is not None)
    if not (n := len(known)):
        return Estimate()
    below = 0.0
    ranks: list[int] = []
    for k in range(n + 1):
        ways = math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
        below += math.exp(ways + k * math.log(q) + (n - k) * math.log1p(-q))
        ranks += [k] * ((below >= 0.025) + (below >= 0.975) - len(ranks))
    return Estimate(
        value=known[math.ceil(q * n) - 1],
        low=known[ranks[0] - 1] if ranks[0] else None,
        high=known[ranks[1]] if ranks[1] < n else None,
        n=n,
    )


def paired(pairs: Iterable[tuple[float | None, float | None]], *, binary: bool) -> Estimate:
    """The mean of second minus first.

    For shares it is Bonett and Price's interval, which does not collapse when no pair differs.
    """
    changes = [b - a for a, b in pairs if a is not None and b is not None]
    if not binary or not changes:
        return mean(changes)
    n = len(changes)
    up = (sum(each for each in changes if each > 0) + 1) / (n + 2)
    down = (sum(-each for each in changes if each < 0) + 1) / (n + 2)
    half = Z_95 * math.sqrt((up + down - (up - down) ** 2) / (n + 2))
    low, high = max(-1, up - down - half), min(1, up - down + half)
    return Estimate(value=sum(changes) / n, low=low, high=high, n=n)
