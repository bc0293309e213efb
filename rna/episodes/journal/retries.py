"""When a failed call is tried again. Every attempt has its own address."""

from __future__ import annotations

import random

from rna.errors import CallFailed
from rna.foundation import addresses

RETRYABLE = ("transient", "timeout", "unknown")
MAX_WAIT = 60.0
MAX_CRASHES = 10
"""Attempts that may be cut short by a crash. They do not use up a call's retries."""


def back_off(failure: CallFailed, attempt: int) -> float | None:
    """Seconds to wait before the next attempt, or None when the server asks for too long."""
    if failure.code == "unknown":
        return 0.0
    if failure.retry_after is not None:
        return failure.retry_after if failure.retry_after <= MAX_WAIT else None
    # The jitter changes only how long a live run sleeps, which the record does not hold.
    return min(MAX_WAIT, 0.25 * 2.0 ** (attempt - 1)) * random.uniform(0.75, 1)


class Attempts:
    """Counts one call's attempts."""

    def __init__(self, retries: int) -> None:
        self._left = {False: retries, True: MAX_CRASHES}
        self.number = 1
        self.wait = 0.0

    @property
    def key(self) -> str:
        return addresses.attempt(self.number)

    def again(self, failure: CallFailed) -> bool:
        """Move on to the next attempt, if this failure leaves one."""
        crashed = failure.code == "unknown"
        wait = back_off(failure, self.number)
        if wait is None or not self._left[crashed]:
            return False
        self._left[crashed] -= 1
        self.number, self.wait = self.number + 1, wait
        return True

    def force(self) -> None:
        """Move on because a person said so."""
        self.number, self.wait = self.number + 1, 0.0
