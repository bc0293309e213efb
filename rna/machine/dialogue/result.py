"""The result of a turn, and what its thread keeps of it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rna.contracts.claims import Verdict
from rna.contracts.conversation import ChatMessage
from rna.contracts.result import Action, Result, Status
from rna.foundation.values import as_text
from rna.machine.dialogue.routes import DOES_NOT_KNOW
from rna.machine.dialogue.state import Dialogue
from rna.machine.result import actions_of
from rna.machine.state import Route, State
from rna.text.english.fixed_replies import account_of, fixed_reply


def result_of(state: State, route: Route) -> Result:
    dialogue, status = state.dialogue, Status(route.to)
    assert dialogue is not None
    reply, answered = dialogue.reply, status == Status.ANSWERED
    withheld = [reply.refused] if reply.refused and state.planning.plan.reply is not None else []
    verdicts = list(_numbered([*reply.verdicts, *withheld]))
    claims = tuple(claim for each in verdicts for claim in each.claims)
    cited = {citation.evidence for claim in claims for citation in claim.citations}
    actions = actions_of(state, status)
    returned = _returned_text(dialogue, actions) if answered else None
    scored = (answered and not returned) or withheld
    result = Result(
        episode_id=state.env.cursor.episode_id,
        status=status,
        answer=(returned or reply.answer or reply.text) if answered else None,
        confidence=min(each.score for each in verdicts) if scored else None,
        reason="; ".join(filter(None, (route.why, dialogue.cut))) or None,
        claims=() if status == Status.REPLIED else claims,
        findings=tuple(finding for each in verdicts for finding in each.findings),
        conflicts=tuple(conflict for each in verdicts for conflict in each.conflicts),
        evidence=tuple(
            e
            for e in dialogue.evidence
            if e.id in cited or "earlier" not in e.metadata or status == Status.ESCALATED
        ),
        actions=actions,
        escalations=(state.waiting or ()) if status == Status.ESCALATED else (),
        cost=state.env.cursor.journal.record.cost(state.env.cursor.address),
    )
    if not state.env.is_turn:
        return result
    text = "\n\n".join(filter(None, (reply.text, returned)))
    if not (
        answered or status == Status.REPLIED or (route.why == DOES_NOT_KNOW and not result.actions)
    ):
        rest = fixed_reply(
            result, in_thread=state.env.in_thread, said_so=route.why == DOES_NOT_KNOW
        )
        text = f"{text}\n\n{rest}" if text else rest
    return result.model_copy(update={"reply": text})


def _returned_text(dialogue: Dialogue, actions: Sequence[Action]) -> str | None:
    """The results that ended the turn, and any other writes, which the model has not reported."""
    if not dialogue.returned:
        return None
    steps = {each.step for each in dialogue.returned}
    others = [account_of(each) for each in actions if each.step not in steps]
    return "\n".join([*(as_text(each.result) for each in dialogue.returned), *others])


def _numbered(verdicts: Sequence[Verdict]) -> Iterator[Verdict]:
    """Each piece of a reply numbered its claims from one. Here they are numbered throughout."""
    before = 0
    for verdict in verdicts:
        ids = {claim.id: f"c{before + n}" for n, claim in enumerate(verdict.claims, 1)}
        before += len(verdict.claims)
        claims = tuple(
            claim.model_copy(
                update={
                    "id": ids[claim.id],
                    "premises": tuple(ids.get(p, p) for p in claim.premises),
                }
            )
            for claim in verdict.claims
        )
        findings = tuple(
            each.model_copy(update={"claim": ids.get(each.claim or "")})
            for each in verdict.findings
        )
        yield verdict.model_copy(update={"claims": claims, "findings": findings})


def transcript(state: State, result: Result) -> list[ChatMessage]:
    """The user's words, the calls with their results, and the reply that was delivered."""
    dialogue = state.dialogue
    assert dialogue is not None
    said = dialogue.unconfirmed or result.reply or result.answer
    closing = ChatMessage(role="assistant", text=said or "", trusted=not dialogue.untrusted)
    return [*dialogue.transcript, closing]
