"""Routes that find, show, replay, compare and export episodes."""

from __future__ import annotations

import re
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from rna.contracts.base import Frozen
from rna.contracts.budget import Cost
from rna.contracts.description import Description
from rna.contracts.escalation import Escalation
from rna.contracts.principal import Principal
from rna.contracts.result import Result
from rna.episodes import Audit, Change, Entry, Feedback, Rating, Review
from rna.episodes.journal import Lineage, Replay, unused_results
from rna.episodes.storage import Summary
from rna.errors import ConflictError
from rna.foundation.addresses import under
from rna.runtime import replay_episode
from rna.server.access import Reader
from rna.server.guard import Given, GuardedRoute
from rna.server.reports.integrity import Flaw, flaw_of
from rna.server.reports.steps import StepReport, steps_of
from rna.server.reports.turns import status_of
from rna.server.responses import outcome
from rna.text.times import moment, zone_of

router = APIRouter(route_class=GuardedRoute, tags=["episodes"])

_Word = Annotated[str | None, Field(max_length=256)]


class EpisodeQuery(Given):
    """A misspelt filter is refused, since ignoring it would match every episode."""

    at: _Word = Field(default=None, description="Running at this time: `2026-12-22 14:17`.")
    since: _Word = Field(default=None, description="Started from this time, or within `2h`, `7d`.")
    until: _Word = Field(default=None, description="Started before this time.")
    tz: str = Field(default="UTC", max_length=64, description="The zone of times with no offset.")
    status: (
        Literal[
            "running", "answered", "replied", "inconclusive", "escalated", "failed", "cancelled"
        ]
        | None
    ) = None
    principal: _Word = None
    tenant: _Word = None
    agent: _Word = None
    tool: _Word = None
    thread: _Word = None
    trace_id: _Word = None
    parent: _Word = Field(default=None, description="Forks of this episode.")
    forks: bool = Field(default=True, description="False leaves forks out.")
    tag: list[str] = Field(default_factory=list, max_length=32)
    text: _Word = Field(default=None, description="In the question or the answer.")
    feedback: Literal["right", "wrong"] | None = None
    label: Literal["right", "wrong"] | None = Field(default=None, description="The audit's.")
    verify: bool = Field(default=False, description="Check each row against its record.")
    after: _Word = Field(default=None, description="`next` from the previous page.")
    limit: int = Field(default=50, ge=1, le=500)

    def filters(self) -> dict[str, Any]:
        found = {
            name: value for name, value in self if value and name not in ("tz", "tag", "verify")
        }
        zone = zone_of(self.tz)
        for name in {"since", "until"} & found.keys():
            found[name] = moment(found[name], zone)[0]
        if self.at:
            found["at"], found["within"] = moment(self.at, zone)
        return {**found, "tags": self.tag, "forks": self.forks}


class EpisodePage(Frozen):
    """With `verify`, the rows say what their records do, and `flaws` names those in doubt."""

    episodes: list[Summary]
    next: str | None
    flaws: dict[str, Flaw]


class EpisodeReport(Frozen):
    """For a sub-agent, `root` is another id than `episode_id`, and `address` its place there.

    `can_fork` is about this server. `waiting` holds what can still be decided. `unused_results`
    are those that a fork was given for calls which it never made.
    """

    episode_id: str
    root: str
    address: str
    started: datetime
    status: str
    question: str
    principal: Principal
    thread: str | None
    tags: tuple[str, ...]
    lineage: Lineage | None
    agent: Description
    cost: Cost
    result: Result | None
    events: list[Entry]
    can_fork: bool
    feedback: list[Rating]
    label: Review | None
    steps: list[StepReport]
    waiting: list[Escalation]
    unused_results: list[str]
    hosted: bool
    flaw: Flaw | None


class ReplayOptions(Given):
    """`recorded` needs no application code. `current` runs this server's agent's."""

    code: Literal["recorded", "current"] = "recorded"


@router.get("/episodes")
def list_episodes(search: Annotated[EpisodeQuery, Query()], caller: Reader) -> EpisodePage:
    """Newest first. Every filter that is given must hold."""
    if search.after:
        caller.summary(search.after)
    chosen = {"tenant": caller.tenant(search.tenant or None), "limit": search.limit + 1}
    found = caller.store.find(**search.filters() | chosen)
    page = found[: search.limit]
    check = caller.service.rows.check
    rows = [check(caller.store, row) if search.verify else (row, None) for row in page]
    return EpisodePage(
        episodes=[row for row, _ in rows],
        next=page[-1].episode_id if found[search.limit :] else None,
        flaws={row.episode_id: flaw for row, flaw in rows if flaw},
    )


@router.get("/episodes/{episode_id}")
def get_episode(episode_id: str, caller: Reader) -> EpisodeReport:
    """The whole episode, after checking its hash chain: every call, prompt and reply."""
    row, episode, store = caller.summary(episode_id), caller.episode(episode_id), caller.store
    root, report = episode.root, episode.report()
    status = status_of(root, row)
    if not (episode.prefix and episode.result):  # a sub-agent with no result stands as its root
        report["status"] = status
    pending = {each.id for each in store.escalations(episode_id=root.id, limit=10_000)}
    asked = root.result.escalations if root.result else ()
    more = {
        "root": root.id,
        "address": episode.prefix,
        "can_fork": caller.service.agent_of(episode) is not None,
        "feedback": Feedback(store).of(episode_id),
        "label": Audit(store).label_of(episode_id),
        "steps": list(steps_of(episode, status).values()),
        "waiting": [e for e in asked if e.id in pending and under(e.address, episode.prefix)],
        "unused_results": unused_results(episode.record) if root.result else [],
        "hosted": "host" in episode.record.start,
        "flaw": flaw_of(episode),
    }
    known = {name: report[name] for name in EpisodeReport.model_fields if name in report}
    return EpisodeReport.model_validate(known | more)


@router.post("/episodes/{episode_id}/replay", name="replay_episode")
async def replay(episode_id: str, body: ReplayOptions, caller: Reader) -> Replay:
    """Run it again from its record. No model or tool is called, and nothing is written."""
    episode = await run_in_threadpool(caller.episode, episode_id)
    if body.code == "recorded":
        work = replay_episode(episode)
    else:
        engine = caller.service.engine_of(episode).variant(episode.root.agent.converses)
        if engine.code is None:
            raise ConflictError(
                f"This server does not have the code of {episode.root.id}. Replay it as recorded."
            )
        work = replay_episode(episode, (engine.description, engine.code), engine.redact)
    return await outcome(caller.service.workload.admit(caller.principal, work))


@router.get("/episodes/{episode_id}/diff/{other_id}")
def diff_episodes(episode_id: str, other_id: str, caller: Reader) -> list[Change]:
    """What differs, call by call. `recorded` is the first episode's, and `now` the other's."""
    return caller.episode(episode_id).diff(caller.episode(other_id))


@router.get("/episodes/{episode_id}/export", response_model=dict[str, Any])
def export_episode(episode_id: str, caller: Reader) -> Response:
    """One file that `rna replay` and `rna episodes verify` read with no database."""
    root = caller.summary(episode_id).episode_id
    name = re.sub(r"[^A-Za-z0-9._-]", "_", root)
    headers = {"Content-Disposition": f'attachment; filename="{name}.json"'}
    return Response(caller.store.export(root), headers=headers, media_type="application/json")
