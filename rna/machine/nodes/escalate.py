"""The escalate node: asks a person about a draft. Steps have asked their own questions already."""

from __future__ import annotations

from rna.episodes.journal import Waiting
from rna.foundation import addresses
from rna.machine.state import State


async def escalate(state: State) -> None:
    if state.waiting is not None:
        return
    draft, verdict, reviewing = state.drafting.draft, state.verdict, state.reviewing
    assert draft is not None
    assert verdict is not None
    conflicts = [each for each in verdict.conflicts if each.settled_by is None]
    try:
        decision = state.env.cursor.escalate(
            addresses.review(state.drafting.count),
            "conflict" if conflicts else "uncertain_answer",
            state.routing.doubt or "",
            state.description.limits.decision_seconds,
            draft=draft.model_copy(update={"claims": verdict.claims or draft.claims}),
            conflicts=conflicts or None,
        )
    except Waiting as waiting:
        reviewing.waiting = waiting.escalations
        return
    reviewing.decisions[state.drafting.count] = decision
    if decision.choice == "edit" and decision.claim is not None:
        reviewing.marked_wrong.append(draft)
