"""The English in which an action is reported: "I have cancelled it", "It has been cancelled"."""

from __future__ import annotations

import re
from dataclasses import dataclass

from rna.text.english.words import terms

_IRREGULAR = "sent|made|set|reset|put|paid|done|given|gave|taken|took|sold|bought|held|frozen|found"
_PARTICIPLE = rf"(?:[a-z]{{2,20}}ed|{_IRREGULAR}|complete|successful)"
_ADVERBS = (
    r"(?:(?:[a-z]{2,20}ly|now|just|also|already|both|all|then|(?:gone|went) ahead and) ){0,3}"
)
_PASSIVE = re.compile(
    rf"(?:(?P<perfect>(?: has| have|['’]s|['’]ve) {_ADVERBS}been)| (?:was|were|is|are))"
    rf" {_ADVERBS}(?P<verb>{_PARTICIPLE})\b"
)
_ACTIVE = re.compile(rf"\b(?:I|[Ww]e)(?: have|['’]ve)? {_ADVERBS}(?P<verb>{_PARTICIPLE})\b")
_ATTRIBUTIVE = re.compile(rf"\b[Yy]our {_ADVERBS}(?P<verb>[a-z]{{2,20}}ed)\b")
_FURTHER = re.compile(rf"\band {_ADVERBS}(?P<verb>{_PARTICIPLE})\b")
_ASIDE = re.compile(
    r"[,:(!?]|\.(?!\d)| (?:and|as|for|due|with|using|on|from|in|at|within|per|so)\b"
)
_NEGATION = re.compile(r"(?: not| never|n['’]t)(?: yet)?\b")
_NO_SUBJECT = re.compile(r"(?:nothing|no|none|neither)\b", re.IGNORECASE)
_MOST_WORDS = 8
_MOST_VERBS = 4

# People and tools name one action differently. These spare the verifier the common cases, at
# which a small model is poor. Any other verb is left to it.
_ALIKE = (
    "update change modify edit adjust correct move switch upgrade downgrade rebook reschedule set",
    "book reserve create place schedule open",
    "send sent issue give gave given provide grant",
    "cancel delete remove close",
    "refund credit reimburse",
    "charge pay paid bill apply applied use cover",
)
_SYNONYMS = [frozenset(terms(words)) for words in _ALIKE]
_SAYS_ONLY_DONE = frozenset(terms("complete processed done made confirm successful submitted"))
_ONLY_LOOKS = frozenset(terms("found retrieve check locate review verify look search calculate"))


@dataclass(frozen=True)
class Action:
    """What was done to what, without when, why or how."""

    verb: str
    thing: str
    outcome: str = ""
    """What follows "to", as in "moved to Friday"."""
    own: bool = False
    """The assistant says that it did this itself."""
    perfect: bool = False

    @property
    def statement(self) -> str:
        outcome = f" to {self.outcome}" if self.outcome else ""
        if self.own:
            return f"We {self.verb} {self.thing}{outcome}."
        return f"{self.thing} was {self.verb}{outcome}."

    @property
    def only_looks(self) -> bool:
        return self.own and not _ONLY_LOOKS.isdisjoint(terms(self.verb))

    @property
    def says_only_done(self) -> bool:
        """Whether the thing names the action, as in "The refund was processed"."""
        return not _SAYS_ONLY_DONE.isdisjoint(terms(self.verb))


def actions(clause: str) -> list[Action]:
    """Each action whose verb can be found. "Enjoy your upgrade!" has none."""
    if found := _ACTIVE.search(clause):
        verbs = [found, *_FURTHER.finditer(clause, found.end())][:_MOST_VERBS]
        return [Action(verb["verb"], *_after(clause, verb), True, True) for verb in verbs]
    if found := _PASSIVE.search(clause):
        subject = _ASIDE.split(clause[: found.start()].rpartition(", ")[2])[0]
        verbs = [found, *_FURTHER.finditer(clause, found.end())][:_MOST_VERBS]
        perfect = bool(found["perfect"])
        return [Action(v["verb"], subject, _after(clause, v)[1], perfect=perfect) for v in verbs]
    if found := _ATTRIBUTIVE.search(clause):
        return [Action(found["verb"], f"Your {_after(clause, found)[0]}")]
    return []


def denied_actions(clause: str) -> list[Action]:
    """Those that it says were not done: "It has not been cancelled", "Nothing was charged"."""
    if _NEGATION.search(clause) and not actions(clause):
        return actions(_NEGATION.sub("", clause, count=1))
    return [action for action in actions(clause) if _NO_SUBJECT.match(action.thing)]


def with_synonyms(stems: set[str]) -> set[str]:
    return stems.union(*(family for family in _SYNONYMS if not family.isdisjoint(stems)))


def _after(clause: str, verb: re.Match[str]) -> tuple[str, str]:
    words = _ASIDE.split(clause[verb.end() :])[0].split()[:_MOST_WORDS]
    thing, _, outcome = f" {' '.join(words)}".partition(" to ")
    return thing.strip(), outcome
