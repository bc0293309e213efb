"""Names the stage at which an episode went wrong."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from rna.agent import engine_of
from rna.contracts.result import Result
from rna.episodes import Episode
from rna.errors import CallFailed, InputError, MissingExtraError
from rna.evals import recorded
from rna.evals.diagnosis.checks import Investigation
from rna.evals.diagnosis.experiments import Experiments, ForkAnswer
from rna.evals.diagnosis.report import Diagnosis, Stage
from rna.evals.retriever import Search
from rna.evals.similarity import matches
from rna.runtime import wait_for
from rna.tools import Policy

if TYPE_CHECKING:
    from rna.agent import Agent
    from rna.knowledge import Knowledge

# Memory comes first because it acts through the others: it bends the search, or the reasoning.
_ORDER: tuple[Stage, ...] = ("memory", "corpus", "retrieval", "context", "reasoning")
_DEEPER = 15


class Aids(TypedDict, total=False):
    """What a diagnosis may use besides the episode."""

    knowledge: Knowledge | None
    """The index. By default, the agent's search tools."""
    agent: Agent | None
    """The episode's own, which allows forks."""
    stronger: Any
    """A chat model or a reasoner."""
    verifier: Any
    """A `ClaimEvaluator`, or False for none. By default the agent's, else the local one."""


def diagnose(
    episode: Episode, expected: str | Sequence[str] | None = None, **aids: Unpack[Aids]
) -> Diagnosis:
    """Name the stage at which an episode went wrong.

    Args:
        episode: An episode that has ended.
        expected: The right answer, several that would do, or ``[]`` when there is none. Without
            it, experiments look for a better answer.
        **aids: ``knowledge`` is the index to search, and ``agent`` is the episode's own agent,
            which allows forks. ``stronger`` is a chat model or reasoner to try on the same
            passages. ``verifier`` is a `ClaimEvaluator`, or False for none.
    """
    return wait_for(adiagnose(episode, expected, **aids))


async def adiagnose(
    episode: Episode, expected: str | Sequence[str] | None = None, **aids: Unpack[Aids]
) -> Diagnosis:
    """The async form of `diagnose`."""
    if unknown := sorted(aids.keys() - Aids.__annotations__.keys()):
        raise InputError(
            f"There is no option {unknown[0]}. Use: {', '.join(Aids.__annotations__)}."
        )
    if (result := recorded.outcome(episode)) is None:
        raise InputError(f"Episode {episode.id} has not ended. Resume it, or wait for it.")
    wanted = (expected,) if isinstance(expected, str) else expected
    if wanted is not None and not all(each.strip() for each in wanted):
        raise InputError("The expected answer is empty. Give one, or say that there is none.")
    about: dict[str, Any] = {"episode_id": episode.id, "answer": result.answer, "expected": wanted}
    if wanted is not None and _is_right(result, wanted):
        return Diagnosis(**about, stage=None, fix="Nothing. The answer is the expected one.")
    agent, knowledge = aids.get("agent"), aids.get("knowledge")
    search = Search((knowledge.as_tool(),), Policy()) if knowledge else agent and Search.of(agent)
    search = search if search and search.tools else None
    experiments = Experiments(episode, agent)
    stronger = aids.get("stronger") and await experiments.with_reasoner(aids["stronger"])
    forgetful = await experiments.without_memory()
    if wanted is None:
        found = await _discover(episode, result, search, experiments, stronger, forgetful)
        wanted = (found,) if found else None
        about |= {"expected": wanted, "assumed": bool(found)}
    verifier = _verifier(aids.get("verifier"), agent)
    inquiry = Investigation(episode, result, wanted, search, verifier, experiments)
    evidence = await inquiry.evidence()
    checks = (
        evidence,
        inquiry.use(evidence.passed),
        inquiry.stronger(stronger or None),
        inquiry.claims(),
        inquiry.memory(forgetful),
    )
    if wanted and evidence.passed is None and "memory" not in inquiry.blamed:
        stage, fix = None, "It is the corpus or retrieval. Give the index to tell which."
        fix = f"{evidence.proof} Mend that, and diagnose again." if search else fix
    else:
        stage = next((each for each in _ORDER if each in inquiry.blamed), None)
        fix = inquiry.blamed[stage] if stage else "No fault shows. Give the expected answer."
    return Diagnosis(**about, stage=stage, fix=fix, checks=checks)


def _is_right(result: Result, expected: Sequence[str]) -> bool:
    if expected:
        return matches(recorded.response(result) or "", expected)
    return result.status in ("inconclusive", "escalated", "replied")


async def _discover(
    episode: Episode,
    result: Result,
    search: Search | None,
    experiments: Experiments,
    stronger: ForkAnswer | None,
    forgetful: ForkAnswer | None,
) -> str | None:
    """Another answer, from the stronger model or from a fork that verified it."""

    def other(tried: ForkAnswer | None) -> str | None:
        if not tried or not tried.answer or not (tried.verified or tried is stronger):
            return None
        return None if matches(tried.answer, [result.answer or ""]) else tried.answer

    if found := other(stronger) or other(forgetful) or other(await experiments.with_room()):
        return found
    if search is None:
        return None
    seen = {item.text for item in result.evidence}
    try:
        deeper = await search.find(episode.question, _DEEPER, episode.principal)
    except CallFailed:
        return None
    unseen = [passage for passage in deeper if passage.text not in seen]
    return other(await experiments.with_passages(unseen)) if unseen and not result.answer else None


def _verifier(given: Any, agent: Agent | None) -> Any:
    from rna.evaluator import ClaimEvaluator
    from rna.runtime import require_local_models

    if given is None and agent is not None and (code := engine_of(agent).code) is not None:
        given = code.seams["evaluator"].code
    elif given is None:
        with contextlib.suppress(MissingExtraError):
            require_local_models()
            given = ClaimEvaluator()
    return given if hasattr(given, "check") else None
