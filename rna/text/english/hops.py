"""The things that a question describes and does not name, each of which takes a hop to find.

"Where was the director of Vertigo born?" first asks who that is, and then where he was born. This
goes by grammar alone, so it also offers descriptions that need no hop, such as "the end of 1990".
Whether one does is for the evidence and the models to show.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rna.text.english.names import initials_in, names_in
from rna.text.english.words import STOP_WORDS, terms

_LONGEST_QUESTION = 400
_MOST_HOPS = 3
_TOKEN = re.compile(r"\"[^\"]{1,80}\"|(?:[^\s,?\"]|,(?=[0-9]))+|,")
_DETERMINERS = ("the", "this", "a", "an")
_RELATIVE = ("who", "whom", "whose", "that", "which", "where")
_ASKING = ("what", "which", "who", "whom", "where", "when", "how")
_BE = ("is", "are", "was", "were")
_AUXILIARIES = (*_BE, "do", "does", "did", "has", "have", "had", "can", "will")
_PREPOSITIONS = ("of", "in", "on", "to", "for", "from", "after", "by", "with", "at")
_LONGEST_NOUN = 6


@dataclass(frozen=True)
class Hop:
    question: str
    """What to ask first."""
    noun: str
    """What kind of thing its answer is, such as "director"."""
    before: str
    after: str

    def then(self, answer: str) -> str:
        """What is left to ask, once the answer to `question` is known."""
        return f"{self.before}{answer}{self.after}"

    def is_settled_by(self, sentence: str, passage: str) -> bool:
        """Whether an answer's own ``sentence`` speaks of the thing that is described."""
        names = " ".join(names_in(self.question))
        speaks_of_it = set(terms(sentence)).issuperset(terms(self.noun))
        named = terms(" ".join([passage, *initials_in(passage)]))
        return speaks_of_it and set(named).issuperset(terms(names))


def hops(question: str) -> list[Hop]:
    """The possible first hops, the innermost first."""
    if len(question) > _LONGEST_QUESTION:
        return []
    found = _Question(question.strip())
    return [*found.descriptions(), *found.possessives()][::-1][:_MOST_HOPS]


class _Question:
    def __init__(self, text: str) -> None:
        self._text, self._spans = text, [token.span() for token in _TOKEN.finditer(text)]
        self._words = [text[start:end] for start, end in self._spans]
        self._lower = [word.lower() for word in self._words]

    def descriptions(self) -> Iterator[Hop]:
        """Such as "the director of Vertigo" and "the firm that supplies our laptops"."""
        for start, word in enumerate(self._lower):
            if word not in _DETERMINERS or (joint := self._joint(start)) is None:
                continue
            noun, rest = self._words[joint - 1], self._lower[joint + 1 : self._comma(joint)]
            is_relative = self._lower[joint] in _RELATIVE or rest[:1] == ["which"]
            asks_later = not set(self._lower[:start]).intersection(_ASKING) and start > 1
            if asks_later and not set(rest).isdisjoint(_ASKING):
                if is_relative or self._lower[joint].endswith("ed"):
                    yield self._asked_of_it(start, joint)
                continue
            end = self._end(start, joint)
            anchored = is_relative or any(map(self._is_name, range(joint + 1, end)))
            is_definite = word in ("the", "this")
            if (
                is_definite
                and anchored
                and end > joint + 1
                and (hop := self._hop(start, end, noun))
            ):
                yield hop

    def possessives(self) -> Iterator[Hop]:
        """Such as "Anna Benson's husband"."""
        for last, word in enumerate(self._words[:-1]):
            if word.endswith(("'s", "’s")) and self._is_name(last) and self._is_plain(last + 1):
                start = last
                while self._is_name(start - 1):
                    start -= 1
                if hop := self._hop(start, last + 2, self._words[last + 1]):
                    yield hop

    def _hop(self, start: int, end: int, noun: str) -> Hop | None:
        """None if the description is all that is asked, as in "Who is the director of Vertigo?"."""
        left, right = self._spans[start][0], self._spans[end - 1][1]
        before, after = self._text[:left], self._text[right:]
        if noun == "name":
            return None
        ends_with_a_verb = self._lower[-1] in _PREPOSITIONS or self._lower[-1].endswith("ed")
        if start == 2 and self._asks_for_an_identity() and not ends_with_a_verb:
            return None
        others = (n for n in range(len(self._words)) if not start <= n < end and self._is_plain(n))
        if all(self._lower[n] in ("name", "called") for n in others):
            return None
        return Hop(f"Who or what is {self._text[left:right]}?", noun, before, after)

    def _asked_of_it(self, start: int, joint: int) -> Hop:
        """For "Ann teaches at a college that was founded when?", which asks at its end."""
        noun = self._text[self._spans[start + 1][0] : self._spans[joint - 1][1]]
        rest, word = self._text[self._spans[joint][1] :], self._words[joint]
        joined = "'s" if word == "whose" else "" if word in _RELATIVE else f" was {word}"
        first = f"{self._text[: self._spans[start][0]]}what {noun}?"
        return Hop(first, self._words[joint - 1], "", joined + rest)

    def _joint(self, start: int) -> int | None:
        """Where the noun after a determiner ends, if something follows that says which one."""
        for index in range(start + 2, min(start + _LONGEST_NOUN + 2, len(self._words) - 1)):
            word, following = self._words[index], self._lower[index + 1]
            if self._lower[index - 1] in STOP_WORDS or self._words[index - 1] == ",":
                return None
            goes_on = following in STOP_WORDS or self._is_name(index + 1)
            is_participle = self._is_plain(index) and word.endswith(("ing", "ed")) and goes_on
            has_which = word in _PREPOSITIONS and following == "which"
            joins = word in ("of", *_RELATIVE) or has_which or is_participle
            if joins and self._is_plain(index - 1):
                return index
        return None

    def _end(self, start: int, joint: int) -> int:
        """A description runs to the end of its clause, unless the question's verb follows it."""
        last, before = self._comma(joint), self._lower[:start]
        is_identity = self._asks_for_an_identity()
        ends_the_clause = bool(before) and (is_identity or set(before).isdisjoint(_AUXILIARIES))
        end = next((n + 1 for n in range(joint + 1, last) if self._is_name(n)), None)
        if end is None or (ends_the_clause and self._lower[joint] != "of"):
            return last if ends_the_clause else last - 1
        lacks_a_verb = self._lower[joint] != "of" and not any(
            map(self._is_plain, range(joint, end))
        )
        for index in range(end, last):
            if self._is_name(index):
                end = index + 1
            elif self._lower[index - 1] in _DETERMINERS:  # "from the film Vertigo"
                continue
            elif lacks_a_verb and self._is_plain(index):
                return index + 1 + (index + 2 == last and self._lower[-1] in _PREPOSITIONS)
            elif self._is_plain(index) or (self._lower[index] in _AUXILIARIES and not lacks_a_verb):
                break
        return end

    def _asks_for_an_identity(self) -> bool:
        return self._lower[0] in ("who", "what") and self._lower[1] in _BE

    def _comma(self, index: int) -> int:
        return [*self._words, ","].index(",", index)

    def _is_name(self, index: int) -> bool:
        word = self._words[index] if 0 < index < len(self._words) else ","
        return word not in (",", "I") and not word[0].islower()

    def _is_plain(self, index: int) -> bool:
        """Whether it is an ordinary word that carries meaning."""
        return self._words[index][0].islower() and self._lower[index] not in STOP_WORDS
