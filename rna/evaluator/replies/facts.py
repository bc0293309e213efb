"""Chooses what the local verifier reads for a clause that states a fact, or settles it at once."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property

from rna.contracts.evidence import Evidence
from rna.evaluator.replies.assessment import Assessment, Reply
from rna.evaluator.replies.details import details
from rna.evaluator.replies.grounds import quote
from rna.evaluator.replies.questions import Question
from rna.evaluator.replies.records import name_of
from rna.evaluator.replies.totals import Total
from rna.evaluator.windows import Located, Windows
from rna.models.text import terms

WEIGHTS = (0.5, -0.5, -1.0, 0.0, 0.0, 0.0, 2.0)
"""For `Question`, with the signals of `Facts.check`. See benchmarks/replies_weights.py."""

_PREMISE_CHARS = 480
_GIVEN_TEXT_CHARS = 1400
_CLAIM_CHARS = 600
_GLOSS = re.compile(r"\b(?:[A-Z][\w'’.]{1,20} ){1,4}\(([A-Z]{2,5})\)")
_NOT_GIVEN = "The text that the user gave does not say this. Keep to what it says."
_NOT_SAID = "The user did not say this. Ask, or leave it out."


class Facts:
    """``rewriting`` says that the user asked for a text of theirs to be translated or reworded."""

    def __init__(self, reply: Reply, rewriting: bool) -> None:
        self._reply, self._grounds, self.rewriting = reply, reply.grounds, rewriting
        self._windows: dict[tuple[str, ...], Windows] = {}

    def check(self, clause: str, position: int) -> Assessment | Question:
        # "Atlanta (ATL)" is the code that has been checked, and the name that everyone knows for it.
        claim = _GLOSS.sub(r"\1", clause)[:_CLAIM_CHARS]
        figures = self._reply.figures[position]
        found = [each for detail, each in figures.found.items() if detail.text in clause]
        said = [detail for detail in figures.from_user if detail.text in clause]
        wanted = _terms_without_details(claim)
        new = wanted - self._grounds.vocabulary
        exact = [each for each in found if isinstance(each, Total) or each.trail]
        if found and exact == found and not new and not said:
            return Assessment()
        near = self._sources(position).nearest(claim, _PREMISE_CHARS)
        premise = _joined(near)
        unmet = wanted.difference(terms(premise))
        signals = (
            len(new) / (len(wanted) or 1),
            len(unmet) / (len(wanted) or 1),
            float(bool(exact)),
            float(bool(said)),
        )
        if not near:
            return Assessment(score=0)
        return Question(premise, claim, _citing(near), WEIGHTS, signals)

    def check_entry(self, position: int) -> Assessment | Question:
        """A field, a heading or a short item. It may repeat what the user chose."""
        sentence, figures = self._reply.sentences[position], self._reply.figures[position]
        name, value = sentence.field or ("", sentence.text)
        wanted = _terms_without_details(_GLOSS.sub(r"\1", value))
        new = wanted - self._grounds.vocabulary - self._user_terms
        in_prose = [v for v in figures.values if not v.trail and v.detail.kind == "number"]
        if sentence.text.endswith(":") or (figures.values and not in_prose and len(new) < 2):
            return Assessment()
        if figures.values and not new and set(terms(name)) <= self._grounds.vocabulary:
            return Assessment()
        if not figures.values:
            fields = f"{name}: {value}" if name else value
            for one in self._sources(position).nearest(fields, _PREMISE_CHARS):
                if _has_field(one.statement.text, name, value):
                    return _citing([one])
            if wanted and wanted <= self._user_terms:
                return _citing(self._user.nearest(fields, 1))
        return self.check(sentence.text, position)

    def check_request(self, clause: str, position: int) -> list[Assessment | Question]:
        """A clause that repeats what the user said or wants."""
        earlier = terms(" ".join(self._grounds.earlier_replies[-1:]))
        wanted = _terms_without_details(clause)
        new = wanted.difference(self._user_terms, self._grounds.vocabulary, earlier)
        near = self._user.nearest(clause, _PREMISE_CHARS)
        if 2 * len(new) <= len(wanted) or len(new) < 3:
            return [_citing(near[:1])] if wanted & self._user_terms else []
        outcome = Assessment(problem=_NOT_SAID, citations=_citing(near).citations)
        return [Question(f'You said: "{_joined(near)}"', clause[:_CLAIM_CHARS], outcome)]

    def check_rewrite(self, clause: str) -> Question:
        sources = Windows([self._grounds.user, *self._grounds.results])
        near = sources.nearest(clause, _GIVEN_TEXT_CHARS)
        outcome = Assessment(problem=_NOT_GIVEN, citations=_citing(near).citations)
        return Question(sources.surroundings(clause, _GIVEN_TEXT_CHARS), clause[:600], outcome)

    @cached_property
    def _user(self) -> Windows:
        return Windows([self._grounds.user])

    @cached_property
    def _user_terms(self) -> frozenset[str]:
        return frozenset(terms(self._grounds.user.text))

    def _sources(self, position: int) -> Windows:
        """The instructions and the results, less those on other records than the sentence names."""
        subjects = self._reply.figures[position].subjects
        results = [item for item in self._grounds.results if not _is_elsewhere(item, subjects)]
        key = tuple(item.id for item in results)
        if key not in self._windows:
            self._windows[key] = Windows([*results, self._grounds.instructions])
        return self._windows[key]


def _is_elsewhere(item: Evidence, subjects: dict[str, frozenset[str]]) -> bool:
    args = item.metadata.get("args")
    given = args.items() if isinstance(args, dict) else ()
    return any(key in subjects and name_of(str(value)) not in subjects[key] for key, value in given)


def _has_field(statement: str, name: str, value: str) -> bool:
    if not name:
        return set(terms(value)) <= set(terms(statement))
    for field in statement.split(". "):
        key, _, held = field.partition(": ")
        if name_of(held) == name_of(value) and not set(terms(key)).isdisjoint(terms(name)):
            return True
    return False


def _terms_without_details(text: str) -> set[str]:
    for detail in details(text):
        text = text[: detail.start] + " " * (detail.end - detail.start) + text[detail.end :]
    return set(terms(text))


def _joined(near: Sequence[Located]) -> str:
    ordered = sorted(near, key=lambda one: (one.evidence.id, one.statement.start))
    return " ".join(one.statement.text.removeprefix("- ") for one in ordered)


def _citing(near: Sequence[Located]) -> Assessment:
    cited = (quote(one.evidence, one.statement.start, one.statement.end) for one in near[:3])
    return Assessment(citations=tuple(cited))
