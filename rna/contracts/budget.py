"""What an episode may spend, and what it did."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal

from pydantic import Field

from rna.contracts.base import Frozen, Money


class Allowance(Frozen):
    """Upper limits. One that is left out is unlimited."""

    usd: Money | None = None
    tokens: int | None = Field(default=None, ge=0)
    calls: int | None = Field(default=None, ge=0)


class Budget(Allowance):
    """Limits for one episode, its sub-agents included, and optionally per UTC day."""

    seconds: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    principal_per_day: Allowance | None = None
    tenant_per_day: Allowance | None = None


class Cost(Frozen):
    """What one call or a whole episode used.

    ``usd`` is None when a model had no known price: unknown is never zero. ``estimated`` says
    that some part is a reservation or a token estimate instead of a provider's own count.
    """

    usd: Money | None = Decimal(0)
    input_tokens: int = 0
    output_tokens: int = 0
    calls: int = 0
    estimated: bool = False

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @classmethod
    def total(cls, costs: Sequence[Cost]) -> Cost:
        known = [cost.usd for cost in costs if cost.usd is not None]
        return cls(
            usd=sum(known, Decimal(0)) if len(known) == len(costs) else None,
            input_tokens=sum(cost.input_tokens for cost in costs),
            output_tokens=sum(cost.output_tokens for cost in costs),
            calls=sum(cost.calls for cost in costs),
            estimated=any(cost.estimated for cost in costs),
        )


class Limits(Frozen):
    """The bounds on an episode's loops and sizes. Reaching one is a result with a reason."""

    rounds: int = Field(default=3, ge=1, le=50)
    """Plans that may run."""
    tool_rounds: int = Field(default=30, ge=1, le=1000)
    """Times that the model may call tools in one turn of a conversation."""
    plan_attempts: int = Field(default=3, ge=1, le=10)
    """Tries that a planner gets at a valid plan, each round."""
    repairs: int = Field(default=2, ge=0, le=10)
    steps: int = Field(default=25, ge=1, le=1000)
    """Steps in a plan. A fixed plan may have 1,000."""
    context_tokens: int = Field(default=6000, ge=64)
    """Evidence shown to the planner and the reasoner."""
    depth: int = Field(default=3, ge=0, le=10)
    """Levels of sub-agents."""
    decision_seconds: float = Field(default=7 * 86400, gt=0, le=10 * 365 * 86400)
    """How long an escalation waits before it expires."""
