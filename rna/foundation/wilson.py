"""Wilson's confidence interval for a share, which the audit and evaluations both report."""

from __future__ import annotations

import math

Z_95 = 1.959964  # the normal quantile of a two-sided 95% interval


def wilson(hits: float, count: int) -> tuple[float, float]:
    """Returns the 95% bounds of ``hits / count``. Rounding never puts the share outside them."""
    centre = (hits + Z_95**2 / 2) / (count + Z_95**2)
    half = Z_95 * math.sqrt(hits * (count - hits) / count + Z_95**2 / 4) / (count + Z_95**2)
    share = hits / count
    return max(0.0, min(centre - half, share)), min(1.0, max(centre + half, share))
