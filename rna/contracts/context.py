"""How a planner, reasoner, evaluator or tool makes calls that the episode records."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal, Protocol

from rna.contracts.base import Json
from rna.contracts.budget import Cost
from rna.contracts.principal import Principal


@dataclass(frozen=True)
class Metered:
    """A result together with its actual cost. Return one to be charged less than was reserved.

    Attributes:
        value: The result of the call.
        cost: What the call used.
    """

    value: object
    cost: Cost


class Context(Protocol):
    """A position in an episode's record, from which recorded calls are made.

    Send anything that could differ between two runs through `call`, such as a model, a service or
    the clock. It is then recorded and budgeted, and a replay returns the recorded value. Choose
    keys that name a call's place in your logic, never the order in which calls finish.

    Example:
        >>> label = await context.call("route", text, lambda: classify(text), name="router")
    """

    @property
    def episode_id(self) -> str:
        """The id of the running episode."""

    @property
    def principal(self) -> Principal:
        """The caller that the episode runs for."""

    @property
    def address(self) -> str:
        """The path of this position in the record, such as ``plan.2/step.lookup``."""

    def child(self, key: str) -> Context:
        """Return the context one level below this one. Give each parallel branch its own.

        Args:
            key: The name that is added to the address.
        """

    async def call(
        self,
        key: str,
        request: object,
        perform: Callable[[], Awaitable[object]],
        *,
        name: str,
        kind: Literal["model", "tool", "read"] = "model",
        reserve: Cost | None = None,
        timeout: float | None = None,
        wait: float = 0,
    ) -> Json:
        """Run ``perform`` and record its result, or return the result that is already recorded.

        Args:
            key: The name of the call, unique within this context.
            request: Everything that the result depends on. A resume or a replay compares it with
                the recorded request.
            perform: An async function without arguments that does the work.
            name: The model or service that is called, as timelines and cost reports show it.
            kind: What sort of call it is. A ``"read"``, such as of the clock or a file, is free and
                outside the budget.
            reserve: The most that the call can cost. ``perform`` can return `Metered` to be charged
                less.
            timeout: How many seconds ``perform`` may take.
            wait: Seconds to back off before performing. A replay skips the wait.

        Returns:
            The result as it was recorded, which is after a round trip through JSON.

        Raises:
            CallFailed: If ``perform`` failed.
            Halted: If the episode is out of budget or cancelled. Let this propagate.
        """

    async def gather(self, *branches: Awaitable[Json]) -> list[Json]:
        """Await all branches to their end, then raise the first error in argument order, if any.

        Use this instead of `asyncio.gather`, which raises whichever error arrives first. A replay
        cannot repeat that.

        Args:
            *branches: What to run concurrently.

        Returns:
            Their results, in argument order.
        """
