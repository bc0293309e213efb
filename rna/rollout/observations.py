"""What is kept of each request: ids and numbers. Its text is in its episodes."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime

from pydantic import Field

from rna.contracts.base import Frozen, Money
from rna.contracts.result import Result
from rna.evals import share
from rna.rollout.settings import FORMAT, Setting, Stage

WINDOW = 100
_FEWEST = 10


class Side(Frozen):
    """How the old code, or rna, did on one request.

    ``status`` is a result's, or ``blocked`` for a shadow run that stopped at a write.
    """

    status: str
    seconds: float
    episode_id: str | None = None
    usd: Money | None = None
    supported: bool | None = None
    """None when there was no answer, or it could not be checked."""
    claims_supported: float | None = None

    @classmethod
    def of(cls, result: Result, seconds: float, status: str | None = None) -> Side:
        status = status or ("failed" if result.status == "cancelled" else result.status.value)
        claims = result.claims if status == "answered" else ()
        verdicts = [claim.verdict == "supported" for claim in claims]
        return cls(
            status=status,
            seconds=seconds,
            episode_id=result.episode_id,
            usd=result.cost.usd,
            supported=all(verdicts) if verdicts else None,
            claims_supported=sum(verdicts) / len(verdicts) if verdicts else None,
        )


class Observation(Frozen):
    """One request; or, with ``dropped``, so many that found the queue full."""

    format: int = FORMAT
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    stage: Stage
    revision: int
    old: Side | None = None
    new: Side | None = None
    served: bool = False
    """rna ran while the caller waited."""
    fell_back: bool = False
    agreement: float | None = None
    dropped: int = 0


def breach(setting: Setting, sides: Sequence[Side]) -> str | None:
    """The limit that these requests break. A rate must be over it by more than chance."""
    if (n := len(sides)) < _FEWEST:
        return None
    errors = share(side.status == "failed" for side in sides)
    if (errors.low or 0) * 100 > setting.max_errors:
        return f"{errors.value:.0%} of {n} requests failed; the limit is {setting.max_errors:g}%"
    if (seconds := setting.max_p95) is not None:
        slow = share(side.seconds > seconds for side in sides)
        if (slow.low or 0) > 0.05:
            return f"{slow.value:.0%} of {n} requests took over the p95 limit of {seconds:g} s"
    if setting.max_usd is not None:
        if any(side.usd is None and side.status != "failed" for side in sides):
            return "a model has no known price, so the cost limit cannot be kept"
        if (usd := sum(side.usd or 0 for side in sides) / n) > setting.max_usd:
            return f"{n} requests cost ${usd:.4f} each; the limit is ${setting.max_usd}"
    return None
