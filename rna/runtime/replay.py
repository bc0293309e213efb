"""Runs an episode again from its record. Nothing is performed, and nothing is written."""

from __future__ import annotations

import contextlib
from collections.abc import Awaitable, Callable

from rna.contracts.description import Description
from rna.contracts.result import Result
from rna.episodes import Episode
from rna.episodes.journal import (
    Diverged,
    Divergence,
    EndOfRecord,
    Journal,
    Record,
    Redact,
    Replay,
    differences,
)
from rna.errors import IntegrityError
from rna.foundation.values import to_json
from rna.machine import Listener, State, can_run, follow_record
from rna.runtime.adapters.isolation import isolated
from rna.runtime.restore import for_replay, outdated_tools, restore_code
from rna.runtime.runner import Runner
from rna.runtime.seams import AgentCode


async def replay_episode(
    episode: Episode,
    today: tuple[Description, AgentCode] | None = None,
    redact: Redact | None = None,
    listener: Listener | None = None,
    host: Callable[[State], Awaitable[Result]] = follow_record,
) -> Replay:
    """With ``today``'s agent every seam runs. Without, the built-in ones do."""
    episode = episode.root
    record, recorded = episode.record, episode.agent
    if not record.vouched:
        raise IntegrityError(
            f"Episode {episode.id} is not signed with this store's key, so it may be forged. "
            "If it is from before that key, replay it with the key that it had, or with none."
        )
    if record.row_problem:
        raise IntegrityError(
            f"Episode {episode.id} was edited in the database: {record.row_problem}. Lists and "
            "searches show the edited value. The record itself is intact, and its export replays."
        )
    report = Replay(episode_id=episode.id, identical=True, finished=record.complete)
    if not can_run(record):
        return report.model_copy(
            update={"playback": True, "identical": today is None, "result": episode.result}
        )
    described, code = for_replay(*today, recorded) if today else (recorded, restore_code(recorded))
    journal = Journal(record, redact=redact, with_application=today is not None)
    result, divergence = None, None
    try:
        with contextlib.suppress(EndOfRecord):
            runner = Runner(episode.id, code, described, None, listener, host)
            result = await isolated(runner(journal))
        journal.check_consumed()
        if record.complete:
            divergence = _other_ending(record, result)
        else:
            result = episode.result or result
    except Diverged as diverged:
        divergence = diverged.divergence
    whole = dict.fromkeys(
        record.results[address].data["name"]
        for address, kind in journal.served_whole.items()
        if kind == "seam"
    )
    called = {event.data["name"] for event in record.events if event.kind == "permission"}
    whole |= dict.fromkeys(sorted(outdated_tools(code) & called))
    if today is None and recorded.policy.settings.get("rules"):
        whole["the policy's rules"] = None
    return report.model_copy(
        update={
            "identical": divergence is None,
            "divergence": divergence,
            "result": result,
            "served_whole": tuple(whole),
        }
    )


def _other_ending(record: Record, result: Result | None) -> Divergence | None:
    found = differences(record.ending, to_json(result), "result")
    if not found:
        return None
    return Divergence(
        address="end", seam="machine", message="the result differs", differences=found
    )
