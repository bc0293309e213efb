"""Calls a seam, or a check that needs the application's code, and records the call."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from rna.contracts.base import Json
from rna.contracts.evidence import Evidence
from rna.episodes.journal import Cursor
from rna.foundation import addresses
from rna.foundation.values import digest_texts
from rna.machine.state import State


async def consult(
    state: State,
    role: str,
    here: Cursor,
    evidence: tuple[Evidence, ...],
    more: Mapping[str, object],
    ask: Callable[[Any, Cursor], Awaitable[object]],
) -> Json:
    """Records a seam around its calls. Evidence is in the record already, so it goes by id.

    ``ask`` is given the seam and its context. ``more`` is the rest of the recorded request.
    """
    seam = state.env.seams[role]
    forked = "fork" in here.journal.record.start  # its plan need not be its agent's
    request = {
        "question": state.inquiry.question,
        "instructions": state.description.instructions,
        "evidence": [item.id for item in evidence],
        "content": evidence
        and digest_texts(text for item in evidence for text in (item.source, item.text)),
        "memory": [item.id for item in state.inquiry.memory],
        **more,
    }
    inside = here.child(addresses.upgraded(seam.by)) if seam.upgraded else here
    return await here.journal.enclose(
        here.address,
        {key: value for key, value in request.items() if value},
        None if seam.code is None else lambda: ask(seam.code, inside),
        kind="seam",
        name=seam.name,
        by=seam.by,
        pure=role == "planner" and state.description.fixed_plan and not forked,
    )


async def recorded_check(
    state: State, here: Cursor, key: str, compute: Callable[[], object]
) -> Json:
    """Something that only the application's tools and policy can say, so it is recorded."""

    async def body() -> object:
        return compute()

    present = state.env.toolbox.policy is not None
    return await here.journal.enclose(
        here.at(key), {}, body if present else None, kind="check", name=key.partition(".")[0]
    )
