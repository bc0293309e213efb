"""What an episode may spend, and what it has spent."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal

from pydantic import Field

from rna.contracts.base import Frozen, Money


class Allowance(Frozen):
    """Upper limits on spending. A limit that is left out is unlimited.

    Attributes:
        usd: Dollars, counting tools' costs and models' prices.
        tokens: Input and output tokens of chat models.
        calls: Attempts at a model or a tool, including local models.
    """

    usd: Money | None = None
    tokens: int | None = Field(default=None, ge=0)
    calls: int | None = Field(default=None, ge=0)


class Budget(Allowance):
    """Spending limits for one episode with its sub-agents, and optionally for each UTC day.

    The most that a call can cost is reserved before it is made. A call that does not fit is
    refused, and the episode ends as inconclusive. A limit that is left out is unlimited.

    Attributes:
        usd: Dollars, counting tools' costs and models' prices.
        tokens: Input and output tokens of chat models.
        calls: Attempts at a model or a tool, including local models.
        seconds: Running time. Time spent waiting for a person does not count.
        principal_per_day: What one principal may spend in a day, across all agents on the store.
        tenant_per_day: The same for one tenant. Callers without a tenant share one allowance.

    Example:
        >>> Budget(usd="0.25", seconds=60, principal_per_day=Allowance(usd=5))
    """

    seconds: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    principal_per_day: Allowance | None = None
    tenant_per_day: Allowance | None = None


class Cost(Frozen):
    """What one call or a whole episode used.

    Attributes:
        usd: Dollars, or None if a model had no known price.
        input_tokens: Tokens sent to models.
        output_tokens: Tokens that models wrote.
        calls: Attempts at a model or a tool.
        estimated: Whether some part is a reservation or an estimate instead of a provider's count.
    """

    usd: Money | None = Decimal(0)
    input_tokens: int = 0
    output_tokens: int = 0
    calls: int = 0
    estimated: bool = False

    @property
    def tokens(self) -> int:
        """The input and output tokens together."""
        return self.input_tokens + self.output_tokens

    @classmethod
    def total(cls, costs: Sequence[Cost]) -> Cost:
        """Add costs up.

        Args:
            costs: The costs to add.

        Returns:
            The sum. Its ``usd`` is None if that of any part is None.
        """
        known = [cost.usd for cost in costs if cost.usd is not None]
        return cls(
            usd=sum(known, Decimal(0)) if len(known) == len(costs) else None,
            input_tokens=sum(cost.input_tokens for cost in costs),
            output_tokens=sum(cost.output_tokens for cost in costs),
            calls=sum(cost.calls for cost in costs),
            estimated=any(cost.estimated for cost in costs),
        )


class Limits(Frozen):
    """Bounds on an episode's loops and sizes.

    Reaching one does not raise. The episode ends with a result whose ``reason`` says so.

    Attributes:
        rounds: How many plans may run.
        tool_rounds: How many times the model may call tools in one turn of a conversation.
        plan_attempts: How many tries the planner gets at a valid plan in each round.
        repairs: How many times a draft may be rewritten after the evaluator finds a fault.
        steps: The most steps in a plan. A fixed plan may always have 1,000.
        context_tokens: How much evidence is shown to the planner and the reasoner.
        depth: How many levels deep sub-agents may be nested.
        decision_seconds: How long an escalation waits before it expires. The default is a week.
    """

    rounds: int = Field(default=3, ge=1, le=50)
    tool_rounds: int = Field(default=30, ge=1, le=1000)
    plan_attempts: int = Field(default=3, ge=1, le=10)
    repairs: int = Field(default=2, ge=0, le=10)
    steps: int = Field(default=25, ge=1, le=1000)
    context_tokens: int = Field(default=6000, ge=64)
    depth: int = Field(default=3, ge=0, le=10)
    decision_seconds: float = Field(default=7 * 86400, gt=0, le=10 * 365 * 86400)
