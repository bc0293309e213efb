"""Forks that change one thing about an episode, to see whether its answer changes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rna.agent import engine_of
from rna.contracts.evidence import Passage
from rna.contracts.seams import ReasonRequest
from rna.episodes import Episode
from rna.episodes.journal import Unrecorded
from rna.evals import recorded
from rna.foundation import addresses
from rna.reasoner import ChatReasoner

if TYPE_CHECKING:
    from rna.agent import Agent

_ROOM = 8


@dataclass(frozen=True)
class ForkAnswer:
    """``answer`` is what was drafted, and ``verified`` says that it was also given."""

    answer: str | None
    verified: bool = False
    fork: str | None = None

    def __str__(self) -> str:
        return f"the answer is {self.answer!r}" if self.answer else "there is no answer"


class Experiments:
    """Each gives None when it cannot be made: only an episode's own agent can fork it."""

    def __init__(self, episode: Episode, agent: Agent | None) -> None:
        own = agent is not None and agent.name == episode.agent.name and not episode.prefix
        self._episode, self._agent = episode, agent if own else None

    async def without_memory(self) -> ForkAnswer | None:
        if not recorded.recalled(self._episode):
            return None
        return await self._fork(results={addresses.RECALL: []})

    async def with_room(self) -> ForkAnswer | None:
        limits = self._episode.agent.limits
        room = {"context_tokens": limits.context_tokens * _ROOM}
        return await self._fork(limits=limits.model_copy(update=room))

    async def with_passages(self, passages: Sequence[Passage]) -> ForkAnswer | None:
        """As if the first search had found these."""
        searches = {spec.name for spec in self._episode.agent.tools if spec.returns == "passages"}
        for event in self._episode.events:
            if event.kind == "permission" and event.data["name"] in searches:
                return await self._fork(results={addresses.parent(event.address): passages})
        return None

    async def with_reasoner(self, stronger: Any) -> ForkAnswer | None:
        """From the passages of the last prompt, before any checking or repair."""
        if not (earlier := recorded.draftings(self._episode)):
            return None
        reasoner = stronger if hasattr(stronger, "reason") else ChatReasoner(stronger)
        # A fork would be refused where the stronger model is the verifier, or under a calibration.
        request = ReasonRequest(
            question=self._episode.question,
            instructions=self._episode.agent.instructions,
            evidence=earlier[-1].shown,
            memory=tuple(recorded.recalled(self._episode)),
        )
        return ForkAnswer(
            (await reasoner.reason(request, Unrecorded(self._episode.principal))).answer
        )

    async def _fork(self, **changes: Any) -> ForkAnswer | None:
        if self._agent is None:
            return None
        result = await self._agent.afork(self._episode.id, **changes)
        if result.status == "escalated":
            await self._agent.acancel(result.episode_id, reason="it was only an experiment")
        answer = recorded.last_answer(await engine_of(self._agent).episode(result.episode_id))
        return ForkAnswer(answer, result.status == "answered", result.episode_id)
