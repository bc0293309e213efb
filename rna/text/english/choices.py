"""Questions that choose between two things by a date or an amount, as "Which is older?" does.

The small models cannot compare. They can find each thing's figure, and code compares those.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from rna.contracts.claims import Claim
from rna.text.dates import days
from rna.text.english.subjects import Subject
from rna.text.quantities import quantities

_LONGEST_QUESTION = 300
_CHOICE = re.compile(
    r"((?:which|who|what) [^,:]{1,100})[,:] ([^,]{1,100}?),? or ([^,]{1,100})", re.I
)
_EARLIER, _LATER = "first|earlier|sooner", "last|later|more recently"
_MORE, _LESS = "bigger|larger|higher|greater|more", "smaller|lower|fewer|less"
_IS = r"\b(?:is|are|was|were) (?:the )?"
# How a question ends, and what to ask about each thing. The group "most" is set for the greater.
_MEASURES = (
    (
        rf"\b(?P<be>is|was|were) (?P<verb>\w+) (?:{_EARLIER}|(?P<most>{_LATER}))$",
        "When {be} {0} {verb}?",
    ),
    (rf"\b(?P<verb>\w+ed) (?:{_EARLIER}|(?P<most>{_LATER}))$", "When was {0} {verb}?"),
    (rf"^who {_IS}(?:older|(?P<most>younger))$", "When was {0} born?"),
    (rf"{_IS}(?:older|(?P<most>younger|newer))$", "When did {0} first appear?"),
    (rf"{_IS}(?:shorter|(?P<most>longer))$", "How long is {0}?"),
    (rf"{_IS}(?:cheaper|less expensive|(?P<most>dearer|more expensive))$", "How much is {0}?"),
    (rf"(?:{_IS}|\bcosts? )(?:{_LESS}|(?P<most>{_MORE}))$", "How much is {0}?"),
    (r"\bha[sd] (?:fewer|(?P<most>more)) (?P<noun>\w+)$", "How many {noun} does {0} have?"),
    (
        rf"\bha[sd] (?:the|a) (?:{_LESS}|(?P<most>{_MORE})) (?P<noun>\w+)$",
        "What is the {noun} of {0}?",
    ),
)
_YEAR = re.compile(r"\b\d{4}\b")
_OTHER_ERA = re.compile(r"\d ?B\.?C")
_PERIOD = re.compile(r"\b(hour|da[yi]|week|month|quarter|year|annual)", re.IGNORECASE)


@dataclass(frozen=True)
class Choice:
    options: tuple[Subject, ...]
    wants_the_greater: bool

    def pick(self, claims: Sequence[Claim]) -> str | None:
        """The option that wins by one claim on each. None unless their figures show it for sure."""
        if [each.question for each in claims] != [each.question for each in self.options]:
            return None
        by_date = self.options[0].question.startswith("When")
        if not (values := _dates(claims) if by_date else _amounts(claims)) or len(set(values)) < 2:
            return None
        return self.options[(values[1] > values[0]) == self.wants_the_greater].name


def choice_in(question: str) -> Choice | None:
    if len(question) > _LONGEST_QUESTION:
        return None
    if not (found := _CHOICE.fullmatch(" ".join(question.split()).rstrip("?. "))):
        return None
    predicate, *names = found.groups()
    if " or " in names[1]:
        return None
    for ending, template in _MEASURES:
        if measure := re.search(ending, predicate, re.IGNORECASE):
            asked = (template.format(name, **measure.groupdict()) for name in names)
            return Choice(tuple(map(Subject, names, asked)), bool(measure["most"]))
    return None


def _dates(claims: Sequence[Claim]) -> list[Fraction]:
    """The years, or within one year the days. Nothing if an answer has several or none."""
    answers = [claim.answer or "" for claim in claims]
    if any(_OTHER_ERA.search(claim.text) for claim in claims):
        return []
    years = [set(_YEAR.findall(answer)) for answer in answers]
    if all(len(each) == 1 for each in years) and years[0] != years[1]:
        return [Fraction(min(each)) for each in years]
    readings = [{pair for day in days(answer) for pair in day.readings} for answer in answers]
    if years[0] != years[1] or len(years[0]) != 1 or any(len(each) != 1 for each in readings):
        return []
    return [Fraction(100 * month + day) for ((month, day),) in readings]


def _amounts(claims: Sequence[Claim]) -> list[Fraction]:
    """In one unit. Nothing if an answer has several figures, or they are for different periods."""
    figures = [quantities(claim.answer or "") for claim in claims]
    if any(len(each) != 1 or each[0].minus or each[0].ordinal for each in figures):
        return []
    (one,), (other,) = figures
    periods = [
        {period.lower() for period in _PERIOD.findall(claim.text.replace(figure.text, ""))}
        for claim, figure in zip(claims, (one, other), strict=True)
    ]
    converted = other.value if other.unit == one.unit else other.expressed_in(one.unit)
    unlike = one.in_working_days != other.in_working_days
    if converted is None or unlike or (all(periods) and periods[0] != periods[1]):
        return []
    return [one.value, converted]
