"""Checks, for the local verifier, a clause that reports an action."""

from __future__ import annotations

import re
from collections.abc import Sequence

from rna.contracts.claims import Citation
from rna.contracts.evidence import Evidence
from rna.evaluator.replies.assessment import NO_WRITE, Assessment, Reply
from rna.evaluator.replies.details import details
from rna.evaluator.replies.grounds import Grounds, Subjects, failed, quote
from rna.evaluator.replies.questions import Question
from rna.evaluator.replies.records import name_of, overlap, spelt_out
from rna.evaluator.replies.writes import describe_write, writes_about
from rna.text.english.actions import Action, actions, denied_actions, with_synonyms
from rna.text.english.words import terms
from rna.text.statements import statements

_MOST_WRITES = 2
_CLAIM_CHARS = 400
_OUTCOME = re.compile(r"\b(?:was|status is|status changed(?: from \w+)? to) (?!done)(\w+)")


def check_report(clause: str, position: int, reply: Reply) -> list[Assessment | Question]:
    grounds = reply.grounds
    subjects = _subjects(clause, position, reply)
    groups = writes_about(subjects, grounds)
    if unknown := [d.text for d in reply.figures[position].from_user if d.kind == "id"]:
        groups = [[w for w in group if all(u in w.text for u in unknown)] for group in groups]
    if denied := denied_actions(clause):
        return [_not_done(denied, [write for group in groups for write in group], grounds)]
    found: list[Assessment | Question] = []
    for action in actions(clause):
        if action.only_looks:
            found.append(_looked_up(grounds))
        elif state := _recorded_state(action, subjects, grounds):
            found.append(Assessment(citations=(state,)))
        else:
            found += [_against(action, clause, writes, grounds) for writes in groups]
    return found or [_against(None, clause, writes, grounds) for writes in groups]


def _not_done(denied: list[Action], writes: list[Evidence], grounds: Grounds) -> Assessment:
    for write in writes:
        description = describe_write(write, grounds)
        if any(_plainly_did(action, write, description, grounds) for action in denied):
            problem = f"But {write.tool} succeeded. Say what was done."
            return Assessment("claim", 0, problem, "lost_state", (quote(write),))
    calls = [item for item in grounds.results if failed(item)][:1]
    if calls and calls[0].metadata["status"] == "unknown":
        problem = f"It is not known whether {calls[0].tool} took effect. Say so."
        return Assessment("claim", 0, problem, "lost_state")
    return Assessment(citations=tuple(map(quote, calls)))


def _looked_up(grounds: Grounds) -> Assessment:
    if any(not failed(item) for item in grounds.results):
        return Assessment("nothing")
    return Assessment(score=0, problem="Nothing has been looked up yet. Call the tool first.")


def _subjects(clause: str, position: int, reply: Reply) -> Subjects:
    """What the clause names, or its sentence, or the list that it introduces."""
    listed = [s.text for s in reply.sentences if s.listed and s.headings[:1] == (position,)]
    items = [text for text in listed if ":" not in text] if clause.endswith(":") else []
    return {**reply.figures[position].subjects, **reply.grounds.subjects(clause, *items)}


def _against(
    action: Action | None, clause: str, writes: Sequence[Evidence], grounds: Grounds
) -> Assessment | Question:
    kinds = {describe_write(write, grounds): write for write in writes[::-1]}
    for text, write in kinds.items():
        if action and _plainly_did(action, write, text, grounds):
            return Assessment(citations=(quote(write),))
    claim = _without_details(action.statement if action else clause[:_CLAIM_CHARS])
    wanted = set(terms(claim))
    ranked = sorted(kinds, key=lambda text: -len(wanted.intersection(terms(text))))[:_MOST_WRITES]
    cited = tuple(quote(kinds[text]) for text in ranked)
    outcome = Assessment(score=0, problem=NO_WRITE, fault="lost_state", citations=cited)
    return Question(" ".join(ranked), claim, outcome) if ranked else outcome


def _plainly_did(action: Action, write: Evidence, description: str, grounds: Grounds) -> bool:
    """Whether the write's own words name the verb and the thing, and nothing else is named."""
    said = set(terms(f"{description} {name_of(str(write.metadata.get('args', '')))}"))
    verb = terms(spelt_out(write.tool))[:1] + terms(" ".join(_OUTCOME.findall(description)))
    done = with_synonyms(set(verb)).union(terms(spelt_out(write.tool)))
    if not (action.says_only_done or done.intersection(terms(action.verb))):
        return False
    own = [value for value in grounds.values if value.source is write]
    if with_synonyms({"cancel"}).intersection(verb):
        # Whatever a record lists goes with it.
        said.update(term for value in own if value.role == "count" for term in value.label)
    thing, outcome = (set(terms(_without_details(t))) for t in (action.thing, action.outcome))
    named = {term for term in thing if overlap([term], said) or term in done}
    if action.says_only_done and named.isdisjoint(done) and thing:
        return False
    # Another field of the record, or another value than the one written, is another action.
    fields = {term for value in own for term in terms(spelt_out(value.key))}
    values = {t for v in grounds.values if v.detail.kind == "word" for t in terms(v.detail.text)}
    stray = any(overlap([term], fields) for term in thing - named) or values & (outcome - said)
    return not stray and bool(named or not thing) and bool(thing or not outcome or outcome & said)


def _without_details(statement: str) -> str:
    """Its ids and figures have been checked, and would only distract the verifier."""
    for detail in details(statement)[::-1]:
        before = statement[: detail.start].removesuffix("of ").removesuffix("ID ")
        statement = before + statement[detail.end :]
    return " ".join(statement.split()).replace(" .", ".")


def _recorded_state(action: Action, subjects: Subjects, grounds: Grounds) -> Citation | None:
    """Where a lookup says that it happened, as a status of "delayed" does."""
    if action.own:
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
