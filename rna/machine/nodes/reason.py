"""The reason node: has the reasoner write claims from the best evidence, or repair them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rna.contracts.claims import Draft
from rna.contracts.seams import ReasonRequest
from rna.episodes.journal import Cursor
from rna.foundation import addresses
from rna.machine.seam_calls import consult
from rna.machine.state import State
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
    drafting.count += 1
    drafting.repairs += bool(findings)
    drafting.unchanged = draft == previous
    drafting.draft, drafting.evidence_seen = draft, len(state.acting.evidence)
    if not drafting.unchanged:
        drafting.revision = drafting.count
