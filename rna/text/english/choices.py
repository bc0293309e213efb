"""Questions that choose between two things by a date or an amount, as "Which is older?" does.

The small models cannot compare. They can find each thing's figure, and code compares those. It
picks nothing where any word of the question or around a figure would go unheeded.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from rna.contracts.claims import Claim
from rna.text.dates import days
from rna.text.english.subjects import Subject
from rna.text.english.words import STOP_WORDS, coverage, words
from rna.text.quantities import Quantity, quantities

_LONGEST_QUESTION = 300
_CHOICE = re.compile(
    r"(?P<asks>which|who|what) (?P<predicate>[^,:]{1,100})[,:] "
    r"(?P<one>[^,?]{1,100}?),? or (?P<other>[^,?]{1,100})",
    re.IGNORECASE,
)
_WHEN = "(?:first|earlier|sooner|(?P<most>last|later|more recently))"
_SIZE = "(?:smaller|lower|fewer|less|(?P<most>bigger|larger|higher|greater|more))"
_IS = "(?:is|are|was|were) (?:the )?"
_BY_DATE = (
    (rf"(?P<be>is|was|were) (?P<verb>\w+) {_WHEN}", "When {be} {0} {verb}?"),
    (rf"(?P<verb>\w+ed) {_WHEN}", "{0} {verb} when?"),
    (rf"{_IS}(?:older|(?P<most>younger|newer))", "When did {0} first appear?"),
)
_BY_AMOUNT = (
    (rf"{_IS}(?:shorter|(?P<most>longer))", "How long is {0}?"),
    (rf"{_IS}(?:cheaper|less expensive|(?P<most>dearer|more expensive))", "How much is {0}?"),
    (rf"(?:{_IS}|costs? ){_SIZE}", "How much is {0}?"),
    (r"ha[sd] (?:fewer|(?P<most>more)) (?P<noun>\w+)", "How many {noun} does {0} have?"),
    (rf"ha[sd] (?:the|a) {_SIZE} (?P<noun>\w+)", "What is the {noun} of {0}?"),
)
"""Each predicate, with what to ask about an option. Its group "most" is set for the greater."""

_YEAR = re.compile(r"\b\d{4}\b")
_OTHER_ERA = re.compile(r"\d ?B\.?C")
_A_BOUND = frozenset({"from", "to", "than", "least", "most", "over", "under", "after", "before"})
_A_DIFFERENCE = frozenset({"more", "less", "fewer", "off", "extra", "cheaper", "longer", "shorter"})
_RATE = re.compile(
    r"(?:\bper |/)(\w+)|\b(?:an?|each|every) (hour|day|night|week|month|quarter|year)\b"
    r"|\b(hourly|daily|weekly|monthly|quarterly|yearly|annual)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Choice:
    options: tuple[Subject, ...]
    by_date: bool
    wants_the_greater: bool

    def pick(self, claims: Sequence[Claim]) -> str | None:
        """The option that wins by one claim on each. None unless their figures show it for sure."""
        if [each.question for each in claims] != [each.question for each in self.options]:
            return None
        values = _dates(claims) if self.by_date else _amounts(claims)
        if len(set(values)) < 2:
            return None
        return self.options[(values[1] > values[0]) == self.wants_the_greater].name


def choice_in(question: str) -> Choice | None:
    asked = " ".join(question.split()).rstrip("?. ")
    if len(asked) > _LONGEST_QUESTION or not (found := _CHOICE.fullmatch(asked)):
        return None
    names = found["one"], found["other"]
    if not all(map(_is_one_thing, names)):
        return None
    for predicate, template in (*_BY_DATE, *_BY_AMOUNT):
        measure = re.fullmatch(rf"(?:(?P<kind>\w+) )?{predicate}", found["predicate"], re.I)
        if not measure:
            continue
        by_date = (predicate, template) in _BY_DATE
        if found["asks"].lower() == "who":
            template = template.replace("did {0} first appear", "was {0} born")
        things = (_of_its_kind(name, measure["kind"]) for name in names)
        each = (template.format(thing, **measure.groupdict()) for thing in things)
        return Choice(tuple(map(Subject, names, each)), by_date, bool(measure["most"]))
    return None


def _is_one_thing(option: str) -> bool:
    """A name or a plain noun. In "Premium for students", the end may be meant of both options."""
    tokens = re.sub(r"^(?:the|an?|our|my) ", "", option).split()
    is_a_name = not (tokens[0][0].islower() or tokens[-1][0].islower())
    return "or" not in tokens and (is_a_name or STOP_WORDS.isdisjoint(tokens))


def _of_its_kind(name: str, kind: str | None) -> str:
    """Asked "Which warranty is longer", it is the Basic warranty that counts, and not Basic."""
    if kind is None or coverage(kind, name) == 1:
        return name
    return f"the {name.removeprefix('the ')} {kind}"


def _dates(claims: Sequence[Claim]) -> list[Fraction]:
    """The years, or within one year the days. Nothing if an answer has several or none."""
    answers = [claim.answer or "" for claim in claims]
    years = [set(_YEAR.findall(answer)) for answer in answers]
    if any(len(each) != 1 for each in years):
        return []
    for claim, answer in zip(claims, answers, strict=True):
        said = [*words(claim.text.partition(answer)[0])[-1:], *words(answer)]
        if _OTHER_ERA.search(claim.text) or {"before", "after"}.intersection(said):
            return []
    if years[0] != years[1]:
        return [Fraction(year) for (year,) in years]
    readings = [{pair for day in days(answer) for pair in day.readings} for answer in answers]
    if any(len(each) != 1 for each in readings):
        return []
    return [Fraction(100 * month + day) for ((month, day),) in readings]


def _amounts(claims: Sequence[Claim]) -> list[Fraction]:
    """In one unit. Nothing if an answer has several figures, or the two count different things."""
    figures = [quantities(claim.answer or "") for claim in claims]
    if any(len(each) != 1 for each in figures):
        return []
    (one,), (other,) = figures
    counts = _what_it_counts(one, claims[0].text)
    if counts is None or counts != _what_it_counts(other, claims[1].text):
        return []
    converted = other.value if other.unit == one.unit else other.expressed_in(one.unit)
    return [] if converted is None else [one.value, converted]


def _what_it_counts(figure: Quantity, sentence: str) -> set[str] | None:
    """The words that qualify a figure, such as "AU" and "month" in "AU$9 a month".

    None if it is no plain amount, but a bound such as "from $9" or a difference such as "$9 off".
    """
    before, found, after = sentence.partition(figure.text)
    previous, following = words(before)[-1:], words(after)[:1]
    is_relative = _A_BOUND.intersection(previous) or _A_DIFFERENCE.intersection(following)
    if not found or is_relative or figure.minus or figure.ordinal:
        return None
    return {
        *("".join(rate).lower() for rate in _RATE.findall(sentence)),
        *(previous if before[-1:].isalpha() else ()),
        *(following if figure.unit is None else ()),
        *(["working"] if figure.in_working_days else ()),
    }
