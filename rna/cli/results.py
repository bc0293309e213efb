"""A result, as the terminal shows it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import typer

from rna.cli.output import emit, one_line, progress, say
from rna.text.markup import visible
from rna.text.visible_json import exact

if TYPE_CHECKING:
    from rna.contracts.budget import Cost
    from rna.contracts.claims import Citation
    from rna.contracts.escalation import Escalation
    from rna.contracts.evidence import Evidence
    from rna.contracts.result import Result

_NEAREST = 3


def money(cost: Cost) -> str:
    if cost.usd is None:
        return "unknown cost"
    return f"{'about ' * cost.estimated}${cost.usd.normalize():f}"


def show(result: Result) -> None:
    text = result.reply or result.answer
    if text is not None:
        say(text)
    if result.answer is None and result.status != "replied":
        say(f"{result.status.value.capitalize()}: {result.reason}")
    _cite(result)
    if result.answer is not None and result.reason:
        say(f"Note: {result.reason}")
    _cite_conflicts(result)
    if result.reply is None:
        show_nearest(result, say)
    for action in result.actions:
        args = one_line(exact(action.args), 200)
        say(f"  Action {action.tool} {args}: {action.status}")
    for escalation in result.escalations:
        if escalation.draft is not None:
            say(f"  Proposed, and not verified: {one_line(escalation.draft.answer or '', 300)}")
        say(f"  {how_to_decide(escalation)}")
    say(footer(result))


def show_quotes(result: Result) -> None:
    """What an answer rests on, and each side where the sources disagree."""
    _cite(result)
    _cite_conflicts(result)


def _cite(result: Result) -> None:
    if result.answer is not None:
        for citation in dict.fromkeys(each for claim in result.claims for each in claim.citations):
            _quote(result, citation, "  ")


def _cite_conflicts(result: Result) -> None:
    for side in (side for conflict in result.conflicts for side in conflict.sides):
        say(f"  One side: {one_line(side.answer, 200)}")
        for citation in side.citations:
            _quote(result, citation, "    ")


def show_nearest(result: Result, write: Callable[[str], None]) -> None:
    """With no answer, the best passages are where a person would start reading."""
    if result.answer is not None or result.conflicts:
        return
    passages = [item for item in result.evidence if item.source != item.tool][:_NEAREST]
    if passages:
        write("  The nearest passages, which are not verified as an answer:")
    for item in passages:
        write(f'    "{one_line(visible(item.text).text, 300)}"')
        write(f"      from {one_line(_place(item), 200)}")


def _place(item: Evidence) -> str:
    return " > ".join(filter(None, (item.source, item.section)))


def _quote(result: Result, citation: Citation, indent: str) -> None:
    places = {item.id: _place(item) for item in result.evidence}
    place = places.get(citation.evidence) or citation.source or citation.evidence
    say(f'{indent}"{one_line(visible(citation.quote).text, 300)}"')
    say(f"{indent}  from {one_line(place, 200)}")


def how_to_decide(escalation: Escalation) -> str:
    command = f"rna escalations decide {escalation.id}"
    if escalation.kind == "confirmation":
        return f"Its requester decides with: {command} approve|reject --principal ID"
    return f"Decide with: {command} approve|edit|reject"


def footer(result: Result) -> str:
    facts = [result.status.value, money(result.cost), result.episode_id]
    if result.confidence is not None:
        meaning = "" if result.calibrated else " uncalibrated"
        facts.insert(1, f"confidence {result.confidence:.2f}{meaning}")
    return f"[{', '.join(facts)}]"


def finish(result: Result, as_json: bool) -> None:
    """Exit 0 whatever the answer, and 1 when the episode failed."""
    if as_json:
        emit(result)
    elif result.status != "failed" or result.reply:
        show(result)
    if result.status == "failed":
        progress(f"rna: episode {result.episode_id} failed: {result.reason}")
        raise typer.Exit(1)
