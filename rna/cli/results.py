"""A result, as the terminal shows it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import typer

from rna.cli.output import emit, exact, one_line, progress, say

if TYPE_CHECKING:
    from rna.contracts.budget import Cost
    from rna.contracts.claims import Citation
    from rna.contracts.result import Result


def money(cost: Cost) -> str:
    if cost.usd is None:
        return "unknown cost"
    return f"{'about ' * cost.estimated}${cost.usd.normalize():f}"


def show(result: Result) -> None:
    places = {
        item.id: " > ".join(filter(None, (item.source, item.section))) for item in result.evidence
    }

    def quote(citation: Citation, indent: str) -> None:
        say(f'{indent}"{one_line(citation.quote, 300)}"')
        say(f"{indent}  from {one_line(places.get(citation.evidence, citation.evidence), 200)}")

    if result.answer is not None:
        say(result.answer)
        citations = (each for claim in result.claims for each in claim.citations)
        for citation in dict.fromkeys(citations):
            quote(citation, "  ")
        if result.reason:
            say(f"Note: {result.reason}")
    else:
        say(f"{result.status.value.capitalize()}: {result.reason}")
    for side in (side for conflict in result.conflicts for side in conflict.sides):
        say(f"  One side: {one_line(side.answer, 200)}")
        for citation in side.citations:
            quote(citation, "    ")
    for action in result.actions:
        args = one_line(exact(action.args), 200)
        say(f"  Action {action.tool} {args}: {action.status}")
    for escalation in result.escalations:
        if escalation.draft is not None:
            say(f"  Proposed, and not verified: {one_line(escalation.draft.answer or '', 300)}")
        say(f"  Decide with: rna escalations decide {escalation.id} approve|edit|reject")
    facts = [result.status.value, money(result.cost), result.episode_id]
    if result.confidence is not None:
        meaning = "" if result.calibrated else " uncalibrated"
        facts.insert(1, f"confidence {result.confidence:.2f}{meaning}")
    say(f"[{', '.join(facts)}]")


def finish(result: Result, as_json: bool) -> None:
    """Exit 0 whatever the answer, and 1 when the episode failed."""
    if as_json:
        emit(result)
    elif result.status != "failed":
        show(result)
    if result.status == "failed":
        progress(f"rna: episode {result.episode_id} failed: {result.reason}")
        raise typer.Exit(1)
