"""Checks each id, date, time and figure of a reply against the grounds, with no model."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import chain

from rna.evaluator.replies import totals
from rna.evaluator.replies.amounts import Operands, candidates
from rna.evaluator.replies.counts import durations, record_counts
from rna.evaluator.replies.details import CURRENCIES, Detail, details, same
from rna.evaluator.replies.grounds import Grounds, Subjects, about, roughly_about
from rna.evaluator.replies.records import Value, name_of, overlap, spelt_out
from rna.evaluator.replies.sentences import Sentence, split_reply
from rna.evaluator.replies.totals import Total
from rna.text.english.words import terms, words

_SMALL = 100
"""A bare number below this is in most sources by chance, so its name has to match too."""
_REPLIES_RECALLED = 3
_MOST_RECOMPUTED = 40
_MOST_TRIED = 20
_PAUSE = re.compile(r"[,;.()]")


@dataclass
class Figures:
    """What became of one sentence's details."""

    subjects: Subjects
    """The records that it names, or that its headings or the rest of its list name."""
    topic: Subjects
    """Those, or else the ones that the reply or the latest exchange names."""
    found: dict[Detail, Total | Value] = field(default_factory=dict)
    from_user: dict[Detail, Value] = field(default_factory=dict)
    """Only the user's words have these."""
    missing: list[Detail] = field(default_factory=list)

    @property
    def values(self) -> list[Value]:
        parts = (each.parts if isinstance(each, Total) else (each,) for each in self.found.values())
        return [*chain.from_iterable(parts), *self.from_user.values()]

    @property
    def calculations(self) -> list[Total]:
        return [t for t in self.found.values() if isinstance(t, Total) and " " in t.formula]


def check_figures(sentences: Sequence[Sentence], grounds: Grounds) -> list[Figures]:
    return _Check(sentences, grounds, recalled_amounts(grounds)).run()


def recalled_amounts(grounds: Grounds) -> list[Total]:
    """The amounts of the last few replies that the grounds bear out, the newest first.

    A reply is no evidence, but it shows which of the evidence's figures are being talked about.
    """
    recalled: list[Total] = []
    for reply in grounds.earlier_replies[-_REPLIES_RECALLED:]:
        check = _Check(split_reply(reply), grounds, recalled)
        check.run()
        shown = check.shown()[::-1]
        recalled = [total for detail, total in shown if detail.unit in CURRENCIES] + recalled
    return recalled


def is_small_count(detail: Detail) -> bool:
    small = isinstance(detail.value, Decimal) and detail.value < _SMALL and detail.precision == 1
    return small and detail.unit not in CURRENCIES


class _Check:
    def __init__(self, sentences: Sequence[Sentence], grounds: Grounds, recalled: list[Total]):
        self.sentences, self.grounds, self.recalled = sentences, grounds, recalled
        self.named = [grounds.subjects(sentence.text) for sentence in sentences]
        talk = grounds.subjects(*grounds.earlier_replies[-1:], grounds.request.question)
        self.topic = {**talk, **_united(self.named)}
        self.text = "\n".join(sentence.text for sentence in sentences).casefold()
        subjects = map(self._subjects, range(len(sentences)))
        self.figures = [Figures(each, {**self.topic, **each}) for each in subjects]

    def run(self) -> list[Figures]:
        open_: list[tuple[int, Detail]] = []
        for n, (sentence, figures) in enumerate(zip(self.sentences, self.figures, strict=True)):
            for detail in details(sentence.text):
                if self._claims_nothing(detail, sentence):
                    continue
                if _is_an_empty_range(detail, sentence.text):
                    figures.missing.append(detail)
                elif value := self._stated(detail, n):
                    figures.found[detail] = value
                else:
                    open_.append((n, detail))
        for _ in range(2):  # A total may come before the subtotals that it adds up.
            for n, detail in open_[:_MOST_RECOMPUTED]:
                if detail.kind == "number" and (total := self._recomputed(detail, n)):
                    self.figures[n].found[detail] = total
                    open_.remove((n, detail))
        for n, detail in open_:
            said = next(_matches(detail, self.grounds.user_values), None)
            if said and self._has_a_known_year(detail):
                self.figures[n].from_user[detail] = said
            else:
                self.figures[n].missing.append(detail)
        return self.figures

    def shown(self) -> list[tuple[Detail, Total]]:
        """The reply's numbers that have been borne out so far, in reading order."""
        return [
            (detail, each if isinstance(each, Total) else Total.of(each))
            for figures in self.figures
            for detail, each in sorted(figures.found.items(), key=lambda pair: pair[0].start)
            if isinstance(each, Total) or totals.is_amount(each)
        ]

    def _subjects(self, n: int) -> Subjects:
        """What a sentence names, or else what its headings or the rest of its list name."""
        sentence = self.sentences[n]
        peers = zip(self.sentences, self.named, strict=True) if sentence.listed else ()
        subjects = _united(named for peer, named in peers if peer.headings == sentence.headings)
        for position in (*sentence.headings[::-1], n):
            subjects.update(self.named[position])
        return subjects

    def _claims_nothing(self, detail: Detail, sentence: Sentence) -> bool:
        """Whether it is an abbreviation, or only numbers an item, as in "Option 2"."""
        if detail.kind == "code":
            codes = self.grounds.of_kind("code")
            if any(_matches(detail, (value for value in codes if value.trail))):
                return False
            alike = any(len(v.detail.text) == len(detail.text) for v in codes if v.trail)
            return not alike or set(terms(detail.text)) <= self.grounds.vocabulary
        before = sentence.text[max(0, detail.start - 20) : detail.start].split()[-1:]
        if not (before and before[0].isalpha() and detail.text.isdigit() and len(detail.text) < 3):
            return False
        word, number = before[0].casefold(), int(detail.text)
        if word in ("option", "step"):
            return True
        closed = sentence.text[detail.end :].lstrip()[:1] in ("", ":", "(", "-")
        return (
            closed and before[0].istitle() and (number == 1 or f"{word} {number - 1}" in self.text)
        )

    def _stated(self, detail: Detail, n: int) -> Value | None:
        subjects = self.figures[n].subjects
        if (serial := _is_serial(detail)) or detail.kind == "id":
            found = list(_matches(detail, self.grounds.of_kind("number" if serial else "id")))
            return found[0] if found and not self._is_miscalled(detail, n, found) else None
        alike = self.grounds.of_kind(detail.kind)
        pool = about(alike, subjects)
        if detail.kind == "code":
            pool += [v for v in alike if name_of(detail.text) in v.owners.values()]
        if detail.kind == "number" and detail.precision == 1:
            pool = roughly_about(pool, {**self.topic, **subjects})
        name = self._name(detail, n)
        if is_small_count(detail):
            pool = [value for value in pool if value.detail.unit not in CURRENCIES]
            named = [v for v in pool if v.detail.kind == "number" and overlap(name, v.label)]
            if detail.unit:
                fields = [value for value in named if value.trail and value.role != "count"]
                unit = terms(detail.unit)
                fields = [v for v in fields if not unit or overlap(unit, v.label) or len(name) < 3]
                pool = [*fields, *(value for value in pool if value.detail.unit)]
            else:
                # A field of the reply is about a record, where the instructions give limits.
                alone = (self.sentences[n].field or ("", ""))[1] == detail.text
                held = [value for value in named if value.trail and alone]
                pool = held or named or pool
        elif detail.unit in CURRENCIES:
            pool = [value for value in pool if value.role != "count"]
        found = sorted(_matches(detail, pool), key=lambda value: -overlap(name, value.label))
        fitting = (v for v in found[:_MOST_TRIED] if not _belongs_to_a_neighbour(name, v, pool))
        return next(fitting, None)

    def _has_a_known_year(self, detail: Detail) -> bool:
        """A reply may add the year to a date that the user gave, but not any year."""
        dates = [*self.grounds.of_kind("date"), *self.grounds.user_values]
        years = {value.detail.unit for value in dates if value.detail.kind == "date"} - {None}
        return detail.kind != "date" or not (detail.unit and years) or detail.unit in years

    def _is_miscalled(self, detail: Detail, n: int, found: Sequence[Value]) -> bool:
        """Whether it is the id of another kind of thing, as in "order" before a product's id."""
        before = words(self.sentences[n].text[max(0, detail.start - 40) : detail.start])
        noun = terms(" ".join([word for word in before if word not in ("id", "number")][-1:]))
        kinds = [terms(spelt_out(key)) for key in self.grounds.identifying_fields]
        known = any(noun and kind[:1] == noun for kind in kinds)
        return known and all(v.trail and not overlap(noun, v.label) for v in found)

    def _name(self, detail: Detail, n: int) -> frozenset[str]:
        """The terms that say what a detail is: those just before it, and the next few."""
        text = self.sentences[n].text
        start = max((d.end for d in details(text) if d.end <= detail.start), default=0)
        end = min((d.start for d in details(text) if d.start >= detail.end), default=len(text))
        before = _PAUSE.split(text[start : detail.start])[-1]
        after = _PAUSE.split(text[detail.end : end])[0]
        following = terms(after)[:3] if end == len(text) or detail.kind == "number" else []
        unit = terms(detail.unit or "") if detail.kind == "number" else []
        return frozenset([*terms(before)[-4:], *following, *unit])

    def _recomputed(self, detail: Detail, n: int) -> Total | None:
        subjects = self.figures[n].subjects
        pool = about(self.grounds.values, subjects)
        if is_small_count(detail):
            counted = (t for t in self._counts(detail, n, pool) if t.value == detail.value)
            if total := next(counted, None):
                return total
        shown = self.shown()
        # Days are not added to dollars.
        pool = [v for v in pool if v.detail.unit == detail.unit or (v.trail and not v.detail.unit)]
        operands = Operands(
            shown=[total for each, total in shown if each.unit == detail.unit],
            factors=[_as_factor(d, t) for d, t in shown if d.unit == "%" or is_small_count(d)],
            recalled=self.recalled if detail.unit in (None, *CURRENCIES) else (),
            topical=roughly_about(pool, {**self.topic, **subjects}),
            others=pool,
        )
        families = candidates(operands)
        if is_small_count(detail) or _is_serial(detail):
            return totals.recompute(detail, [next(families)])
        return totals.recompute(detail, families)

    def _counts(self, detail: Detail, n: int, pool: Sequence[Value]) -> Iterator[Total]:
        """What a small number may count: a result's records, the reply's items, or a duration."""
        if detail.unit in ("hour", "minute"):
            times = [v for f in self.figures for v in f.values if v.detail.kind == "time"]
            yield from durations(detail, times)
        if detail.unit:
            return
        name = self._name(detail, n)
        yield from record_counts(name, pool)
        items = {s.line for s in self.sentences if s.listed and s.headings[:1] == (n,)}
        sizes = [len(items)] if items else []
        # "Two orders" may be the two that the reply or the user has just named.
        for subjects in (self.named[n], self.topic):
            sizes += [len(names) for key, names in subjects.items() if overlap(name, terms(key))]
        calls = Counter(item.tool for item in self.grounds.results)
        sizes += [size for tool, size in calls.items() if overlap(name, terms(name_of(tool)))]
        yield from (Total(Decimal(size), str(size), ()) for size in sizes)


def _is_an_empty_range(detail: Detail, text: str) -> bool:
    """In "7 to 7 days" each end is in the source, although the range is not."""
    return bool(detail.unit) and text.startswith(f" to {detail.text} ", detail.end)


def _is_serial(detail: Detail) -> bool:
    """A long run of bare digits is more often an id, a postcode or a year than an amount."""
    return detail.text.isdigit() and len(detail.text) > 3


def _matches(detail: Detail, values: Iterable[Value]) -> Iterator[Value]:
    for value in values:
        in_an_id = value.detail.kind == "id" and value.detail.value == detail.text
        if in_an_id or same(detail, value.detail):
            yield value


def _belongs_to_a_neighbour(name: frozenset[str], value: Value, pool: Sequence[Value]) -> bool:
    """Whether the reply's name for it fits another field of its record, as arrival or departure."""
    if len(value.trail) < 2 or value.role != "stated":
        return False
    fit = overlap(name, value.label)
    return any(
        other.trail[-2:-1] == value.trail[-2:-1]
        and other.detail.kind == value.detail.kind != "code"
        and (other.role == "stated" and (other.detail.kind != "number" or totals.is_amount(other)))
        and len(other.label & value.label) > 0
        and overlap(name, other.label) > fit
        for other in pool
    )


def _united(several: Iterable[Subjects]) -> dict[str, frozenset[str]]:
    united: dict[str, frozenset[str]] = {}
    for subjects in several:
        for key, names in subjects.items():
            united[key] = names.union(united.get(key, ()))
    return united


def _as_factor(detail: Detail, total: Total) -> Total:
    if detail.unit != "%":
        return total
    return Total(Decimal(detail.value) / 100, f"{detail.value}%", total.parts)
