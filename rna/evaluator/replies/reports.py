"""Checks, for the local verifier, a clause that reports an action."""

from __future__ import annotations

import re
from collections.abc import Sequence

from rna.contracts.claims import Citation
from rna.contracts.evidence import Evidence
from rna.evaluator.replies.actions import Action, actions
from rna.evaluator.replies.assessment import NO_WRITE, Assessment, Reply
from rna.evaluator.replies.details import details
from rna.evaluator.replies.grounds import Grounds, Subjects, failed, quote
from rna.evaluator.replies.questions import Question
from rna.evaluator.replies.records import name_of
from rna.evaluator.replies.writes import describe_write, writes_about
from rna.models.statements import statements
from rna.models.text import terms

_MOST_WRITES = 3


def check_report(clause: str, position: int, reply: Reply) -> list[Assessment | Question]:
    grounds = reply.grounds
    subjects = _subjects(clause, position, reply)
    groups = writes_about(subjects, grounds)
    if unknown := [d.text for d in reply.figures[position].from_user if d.kind == "id"]:
        groups = [[w for w in group if all(u in w.text for u in unknown)] for group in groups]
    found: list[Assessment | Question] = []
    for action in actions(clause) or [Action(clause)]:
        if state := _recorded_state(action, subjects, grounds):
            found.append(Assessment(citations=(state,)))
        else:
            found += [_against(action, writes, grounds) for writes in groups]
    return found


def _subjects(clause: str, position: int, reply: Reply) -> Subjects:
    """What the clause names, or its sentence, or the list that it introduces."""
    listed = [s.text for s in reply.sentences if s.listed and s.headings[:1] == (position,)]
    items = [text for text in listed if ":" not in text] if clause.endswith(":") else []
    return {**reply.figures[position].subjects, **reply.grounds.subjects(clause, *items)}


def _against(action: Action, writes: Sequence[Evidence], grounds: Grounds) -> Assessment | Question:
    kinds = {describe_write(write, grounds): write for write in writes[::-1]}
    wanted = set(terms(_without_details(action.statement)))
    ranked = sorted(kinds, key=lambda text: -len(wanted.intersection(terms(text))))[:_MOST_WRITES]
    outcome = Assessment(
        score=0,
        problem=NO_WRITE,
        fault="lost_state",
        citations=tuple(quote(kinds[text]) for text in ranked),
    )
    if not ranked:
        return outcome
    if wanted and wanted <= set(terms(ranked[0])):
        return Assessment(citations=outcome.citations[:1])
    premise = " ".join([*ranked, "Nothing else was done."])
    return Question(premise, _without_details(action.statement), outcome)


def _without_details(statement: str) -> str:
    """Its ids and figures have been checked, and would only distract the verifier."""
    for detail in details(statement)[::-1]:
        stand_in = "money" if detail.kind == "number" and detail.text[0] in "$€£¥" else ""
        before = statement[: detail.start]
        if trimmed := re.search(r" (?:of|ID) $", before[-6:]):
            before, stand_in = before[: -len(trimmed[0])], ""
        statement = before + stand_in + statement[detail.end :]
    return " ".join(statement.split()).replace(" .", ".")


def _recorded_state(action: Action, subjects: Subjects, grounds: Grounds) -> Citation | None:
    """Where a lookup says that it happened, as a status of "delayed" does."""
    if action.own or not action.verb:
        return None
    verb = terms(action.verb)
    said = re.compile(r"(?:status|state): (\w+)|\b(?:been|was|were) (?:\w+ly )?(\w+)", re.I)
    names = [name for each in subjects.values() for name in each]
    lookups = [item for item in grounds.results if not (item.written or failed(item))]
    for item in lookups if names else lookups[:1]:
        known = f" {name_of(item.text)} {name_of(str(item.metadata.get('args', '')))} "
        if not all(f" {name} " in known for name in names):
            continue
        for statement in statements(item.text):
            found = (terms(each[1] or each[2]) for each in said.finditer(statement.text))
            others = grounds.subjects(statement.text)
            elsewhere = any(
                subjects[key].isdisjoint(others[key]) for key in {*subjects} & {*others}
            )
            if verb and verb in found and not elsewhere:
                return quote(item, statement.start, statement.end)
    return None
