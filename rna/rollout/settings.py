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
    """One revision. An endpoint that was never set is ``off``, at revision 0."""

    format: int = FORMAT
    endpoint: str
    revision: int = 0
    changed: datetime | None = None
    by: str | None = None
    reason: str | None = None
    rolled_back: bool = False
    """A breached limit made this revision, and ``reason`` names it."""

    stage: Stage = "off"
    sample: float = Field(default=10, ge=0, le=100)
    """In shadow, the percentage of requests that rna also runs."""
    percent: float = Field(default=5, ge=0, le=100)
    """In canary, the percentage of callers that get rna's answer."""
    inconclusive: Literal["fallback", "respond"] = "fallback"
    escalated: Literal["fallback", "respond"] = "fallback"
    timeout: float = Field(default=30, gt=0, le=3600)
    """Seconds that rna gets for one request."""
    shadow_usd: Money | None = None
    shadow_usd_per_day: Money | None = None
    max_errors: float = Field(default=5, ge=0, le=100)
    """The percentage of requests on which rna may fail or time out."""
    max_p95: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    max_usd: Money | None = None
    """What rna may cost a request, on average."""

    def serves(self, caller: str) -> bool:
        """The same in every process, and raising ``percent`` only ever adds callers."""
        if self.stage != "canary":
            return self.stage == "live"
        hashed = hashlib.sha256(f"{self.endpoint}\n{caller}".encode(errors="replace")).digest()
        return int.from_bytes(hashed[:6]) / 2**48 * 100 < self.percent


def require_name(endpoint: str) -> str:
    if not isinstance(endpoint, str) or not _NAME.fullmatch(endpoint):
        raise InputError("An endpoint's name is 1 to 100 letters, digits or any of . _ / : { } -")
    return endpoint
