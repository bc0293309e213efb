"""An endpoint's stage and its limits."""

from __future__ import annotations

import hashlib
import re
from datetime import datetime
from typing import Literal

from pydantic import Field

from rna.contracts.base import Frozen, Money
from rna.errors import InputError

FORMAT = 1
Stage = Literal["off", "observe", "shadow", "canary", "live"]
_NAME = re.compile(r"[\w/][\w./:{}\-]{0,99}")


class Setting(Frozen):
    """An endpoint's stage and limits. One that was never set is ``off``, at revision 0.

    Attributes:
        format: The version of the stored form.
        endpoint: The name that was given to `migrate`.
        revision: Goes up by one with each change.
        changed: When this revision was made.
        by: Who made it.
        reason: Why it was made.
        rolled_back: A breached limit made this revision, and ``reason`` names the limit.
        stage: One of ``off``, ``observe``, ``shadow``, ``canary`` and ``live``.
        sample: In shadow, the percentage of requests that rna also runs.
        percent: In canary, the percentage of callers that get rna's answer.
        inconclusive: Whether an inconclusive result falls back to the old code or is returned.
        escalated: The same choice for a result that waits for a person.
        timeout: The seconds that rna gets for one request.
        shadow_usd: The most that one shadow run may cost.
        shadow_usd_per_day: The most that shadow runs may cost in a UTC day.
        max_errors: The percentage of requests on which rna may fail or time out.
        max_p95: The limit on rna's 95th percentile of latency, in seconds.
        max_usd: What rna may cost a request, on average.
    """

    format: int = FORMAT
    endpoint: str
    revision: int = 0
    changed: datetime | None = None
    by: str | None = None
    reason: str | None = None
    rolled_back: bool = False

    stage: Stage = "off"
    sample: float = Field(default=10, ge=0, le=100)
    percent: float = Field(default=5, ge=0, le=100)
    inconclusive: Literal["fallback", "respond"] = "fallback"
    escalated: Literal["fallback", "respond"] = "fallback"
    timeout: float = Field(default=30, gt=0, le=3600)
    shadow_usd: Money | None = None
    shadow_usd_per_day: Money | None = None
    max_errors: float = Field(default=5, ge=0, le=100)
    max_p95: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    max_usd: Money | None = None

    def serves(self, caller: str) -> bool:
        """Tell whether a caller gets rna's answer.

        It is the same in every process, and raising ``percent`` only ever adds callers.

        Args:
            caller: Any text that stays the same for one caller, such as their id.
        """
        if self.stage != "canary":
            return self.stage == "live"
        hashed = hashlib.sha256(f"{self.endpoint}\n{caller}".encode(errors="replace")).digest()
        return int.from_bytes(hashed[:6]) / 2**48 * 100 < self.percent


def require_name(endpoint: str) -> str:
    if not isinstance(endpoint, str) or not _NAME.fullmatch(endpoint):
        raise InputError("An endpoint's name is 1 to 100 letters, digits or any of . _ / : { } -")
    return endpoint
