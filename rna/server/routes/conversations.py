"""Routes that list conversations, and show one turn by turn."""

from __future__ import annotations

from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import Field

from rna.contracts.base import Frozen, checked
from rna.episodes.storage import Filters
from rna.server.access import Anyone, Reader
from rna.server.guard import Given, GuardedRoute
from rna.server.keys import READ_SCOPE
from rna.server.reports.threads import ConversationSummary, find_conversations, turns_with
from rna.server.reports.turns import TurnReport, turn_report

router = APIRouter(route_class=GuardedRoute, tags=["conversations"])

_Word = Annotated[str | None, Field(max_length=256)]


class ConversationQuery(Given):
    principal: _Word = None
    tenant: _Word = None
    agent: _Word = None
    thread: _Word = None
    text: _Word = Field(default=None, description="In a question or an answer.")
    feedback: Literal["right", "wrong"] | None = None
    limit: int = Field(default=50, ge=1, le=200)
    offset: int = Field(default=0, ge=0, le=10**9)


class Conversation(Frozen):
    """`turns` are the latest ones, oldest first. `earlier` counts those that come before them."""

    agent: str
    principal: str | None
    tenant: str | None
    thread: str | None
    turns: list[TurnReport]
    earlier: int


@router.get("/conversations")
def list_conversations(
    search: Annotated[ConversationQuery, Query()], caller: Reader
) -> list[ConversationSummary]:
    """Threads in which one turn matches every filter, the most recent first."""
    given = {name: value for name, value in search if value and name != "offset"}
    filters = checked(Filters, **given | {"tenant": caller.tenant(search.tenant or None)})
    return find_conversations(caller.store, caller.service.rows, filters, search.offset)


@router.get("/conversations/{episode_id}")
def get_conversation(
    episode_id: str, caller: Anyone, limit: Annotated[int, Query(ge=1, le=1000)] = 30
) -> Conversation:
    """The conversation that an episode is a turn of. Your own needs only `episodes:run`."""
    member = caller.own_or(episode_id, READ_SCOPE)
    rows, count = turns_with(caller.store, member, limit)
    whole = READ_SCOPE in caller.principal.scopes
    turns = (turn_report(caller.store, row, whole=whole) for row in rows)
    return Conversation(
        agent=member.agent,
        principal=member.principal,
        tenant=member.tenant,
        thread=member.thread,
        turns=[each for each in turns if each is not None],
        earlier=max(0, count - limit),
    )
