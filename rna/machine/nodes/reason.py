"""The reason node: has the reasoner write claims from the best evidence, or repair them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rna.contracts.claims import Claim, Draft
from rna.contracts.evidence import Evidence
from rna.contracts.seams import ReasonRequest
from rna.episodes.journal import Cursor
from rna.evaluator import parts_of
from rna.foundation import addresses
from rna.machine.seam_calls import consult
from rna.machine.state import State
from rna.machine.versions import SHORTENED_QUOTES
from rna.tools import pack

if TYPE_CHECKING:
    from rna.reasoner import Reasoner


async def reason(state: State) -> None:
    drafting, described = state.drafting, state.description
    here = state.env.cursor.child(addresses.reason(drafting.count + 1))
    evidence, left_out = pack(state.acting.evidence, described.limits.context_tokens)
    findings = state.routing.last.findings
    previous = drafting.draft if findings else None

    async def ask(reasoner: Reasoner, here: Cursor) -> object:
        request = ReasonRequest(
            **state.request_fields(evidence),
            output=described.output,
            previous=previous,
            findings=findings,
        )
        return Draft.model_validate(await reasoner.reason(request, here))

    cut = [name for name, how in left_out.items() if how == "cut"]
    dropped = [name for name, how in left_out.items() if how == "dropped"]
    more = {"cut": cut, "dropped": dropped, "findings": findings}
    draft = Draft.model_validate(await consult(state, "reasoner", here, evidence, more, ask))
    if state.env.patched(SHORTENED_QUOTES):
        draft = _with_quotes_in_parts(draft, state.acting.evidence)
    drafting.count += 1
    drafting.repairs += bool(findings)
    drafting.unchanged = draft == previous
    drafting.draft, drafting.evidence_seen = draft, len(state.acting.evidence)
    if not drafting.unchanged:
        drafting.revision = drafting.count


def _with_quotes_in_parts(draft: Draft, evidence: Sequence[Evidence]) -> Draft:
    """The claim is still judged against the whole passage, so an omission can hide nothing."""
    texts = {item.id: item.text for item in evidence}

    def in_parts(claim: Claim) -> Claim:
        citations = tuple(
            citation.model_copy(update={"quote": part})
            for citation in claim.citations
            for part in parts_of(citation.quote, texts.get(citation.evidence, ""))
        )
        return claim.model_copy(update={"citations": citations})

    return draft.model_copy(update={"claims": tuple(map(in_parts, draft.claims))})
