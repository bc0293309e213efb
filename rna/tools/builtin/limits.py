"""Checks the limits that a built-in tool is made with."""

from __future__ import annotations

import math

from rna.errors import InputError


def require_positive(**limits: float) -> None:
    """Refuse a limit of zero or infinity, which a database or a sandbox would take as no limit."""
    for name, limit in limits.items():
        if not isinstance(limit, int | float) or not 0 < limit < math.inf:
            raise InputError(f"{name}={limit!r} is not a limit. Give a positive number.")
