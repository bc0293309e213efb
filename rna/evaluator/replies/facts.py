"""Chooses what the local verifier reads for a clause that states a fact, or settles it at once."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property

from rna.contracts.evidence import Evidence
from rna.evaluator.replies.assessment import Assessment, Reply
from rna.evaluator.replies.details import details
from rna.evaluator.replies.grounds import about, failed, quote, roughly_about
from rna.evaluator.replies.questions import Question
from rna.evaluator.replies.records import Value, overlap, spelt_out
from rna.evaluator.replies.totals import Total
from rna.evaluator.windows import Located, Windows
from rna.text.english.words import terms, words
from rna.text.statements import is_json

WEIGHTS = (0.87, -0.09, -0.05, 3.64, 1.5, 3.0)
"""For `Question`, with the signals of `Facts.check`. See benchmarks/replies_weights.py."""

_PREMISE_CHARS = 400
_MOST_FIELDS = 4
_GIVEN_TEXT_CHARS = 1400
_CLAIM_CHARS = 600
_GLOSS = re.compile(r"\b(?:[A-Z][\w'’.]{1,20} ){1,4}\(([A-Z]{2,5})\)")
_FRAME = re.compile(
    r"^(?:[a-z]{2,15}ly, |(?:however|also|yes|no|then), |(?:according to|based on) [^,]{1,60}, "
    r"|[\w' ]{0,40}\b(?:note|seems|appears|shows?|indicates?|see|confirm|know) that )",
    re.IGNORECASE,
)
_DENIAL = re.compile(r"\b(?:no|not|cannot|neither|without|only)\b|n['’]t\b", re.IGNORECASE)
_YES, _NO = ("yes", "true"), ("no", "false", "none", "null")
_NOT_GIVEN = "The text that the user gave does not say this. Keep to what it says."
_NOT_SAID = "The user did not say this. Ask, or leave it out."


class Facts:
    """``rewriting`` says that the user asked for a text of theirs to be translated or reworded."""

    def __init__(self, reply: Reply, rewriting: bool) -> None:
        self._reply, self._grounds, self.rewriting = reply, reply.grounds, rewriting

    def check(self, clause: str, position: int) -> Assessment | Question:
        claim = _plain(clause)
        figures = self._reply.figures[position]
        found = [each for detail, each in figures.found.items() if detail.text in clause]
        said = [detail for detail in figures.from_user if detail.text in clause]
        wanted = _terms_without_details(claim)
        new = wanted - self._grounds.vocabulary
        exact = [each for each in found if _is_exact(each)]
        if found and exact == found and not new and not said:
            return Assessment()
        fields = self._nearest_fields(wanted, position)
        near = self._prose.nearest(claim, _PREMISE_CHARS)
        recent = (item for item in self._grounds.results if not item.metadata.get("earlier"))
        failures = [_as_failure(item) for item in recent if failed(item)][:2]
        if not (near or fields or failures):
            return Assessment() if exact else Assessment(score=0)
        premise = " ".join([_joined(near), *map(_as_sentence, fields), *failures]).strip()
        novelty = len(new) / (len(wanted) or 1)
        # A rule is often restated as what it leaves out, which the verifier is slow to grant.
        denies = novelty < 0.5 and bool(_DENIAL.search(claim))
        signals = (novelty, float(bool(exact) and not said), float(denies))
        cited = (*(value.citation for value in fields[:2]), *_citing(near).citations)
        return Question(premise, claim, Assessment(citations=cited), WEIGHTS, signals)

    def check_entry(self, position: int) -> Assessment | Question:
        """A field, a heading or a short item. It may repeat what the user chose."""
        sentence, figures = self._reply.sentences[position], self._reply.figures[position]
        name, value = sentence.field or ("", sentence.text)
        wanted = _terms_without_details(_GLOSS.sub(r"\1", value))
        new = wanted - self._grounds.vocabulary - self._user_terms
        in_prose = [v for v in figures.values if not _is_exact(v) and v.detail.kind == "number"]
        if sentence.text.endswith(":") or (figures.values and not in_prose and len(new) < 2):
            return Assessment()
        if figures.values and not new and set(terms(name)) <= self._grounds.vocabulary:
            return Assessment()
        if not figures.values:
            fields = self._nearest_fields(wanted.union(terms(name)), position)
            held = [v for v in fields if _holds(v, name, value)]
            if held and wanted <= {term for v in held for term in v.label}:
                return Assessment(citations=tuple(v.citation for v in held))
            chosen = wanted or set(terms(name))
            if sentence.listed and chosen and chosen <= self._user_terms:
                return _citing(self._user.nearest(sentence.text, 1))
            same = [v for v in fields if name and terms(spelt_out(v.key)) == terms(name)]
            if same and not any(overlap(wanted, terms(v.detail.text)) for v in same):
                outcome = Assessment(citations=(same[0].citation,), fault="ignored_context")
                return Question(_as_sentence(same[0]), f"The {name} is {value}", outcome)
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

    @cached_property
    def _prose(self) -> Windows:
        """The instructions, and the results that have more than short fields."""
        results = [item for item in self._grounds.results if _has_prose(item)]
        return Windows([*results, self._grounds.instructions])

    def _nearest_fields(self, wanted: set[str], position: int) -> list[Value]:
        """The fields that share most with a claim, in the records that are being talked about."""
        figures = self._reply.figures[position]
        pool = roughly_about(about(self._grounds.values, figures.subjects), figures.topic)
        best: dict[tuple[str, str], Value] = {}
        for value in pool:
            if value.trail and value.detail.kind == "word" and overlap(wanted, value.label):
                best.setdefault((value.key, value.detail.text), value)
        return sorted(best.values(), key=lambda v: -overlap(wanted, v.label))[:_MOST_FIELDS]


def _plain(clause: str) -> str:
    """Without "Unfortunately", and with "Atlanta (ATL)" as the code that has been checked."""
    text = _GLOSS.sub(r"\1", clause[:_CLAIM_CHARS])
    text = _FRAME.sub("", _FRAME.sub("", text))
    return text[:1].upper() + text[1:]


def _is_exact(found: Total | Value) -> bool:
    """Whether a record, a sum or a tool's bare answer gives it. In prose it may mean anything."""
    return isinstance(found, Total) or bool(found.trail) or len(found.source.text.split()) == 1


def _has_prose(item: Evidence) -> bool:
    return not is_json(item.text) or any(len(t) > 40 for t in item.text.split('"')[1::2])


def _as_sentence(value: Value) -> str:
    name, text = spelt_out(value.key), value.detail.text.replace("_", " ")
    if text.casefold() in _NO:
        return f"There is no {name}."
    return f"It has {name}." if text.casefold() in _YES else f"The {name} is {text}."


def _as_failure(call: Evidence) -> str:
    if call.metadata["status"] == "unknown":
        return f'It is not known whether "{spelt_out(call.tool)}" went through.'
    return f'The attempt to "{spelt_out(call.tool)}" failed.'


def _holds(field: Value, name: str, value: str) -> bool:
    held, said = words(field.detail.text), words(value)
    named = not name or overlap(terms(name), terms(spelt_out(field.key)))
    for answers in (_YES, _NO):
        if " ".join(held) in answers:
            return bool(named) and said[:1] != [] and said[0] in answers
    return not _DENIAL.search(value) and (held == said if name and named else {*held} <= {*said})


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
