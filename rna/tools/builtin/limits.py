"""Checks the limits that a built-in tool is made with."""

from __future__ import annotations

import math

from rna.errors import InputError


def require_positive(**limits: float) -> None:
    """Zero or infinity would mean no limit at all to a database or a sandbox."""
    for name, limit in limits.items():
        if not isinstance(limit, int | float) or not 0 < limit < math.inf:
            raise InputError(f"{name}={limit!r} is not a limit. Give a positive number.")
