"""What an English request asks for, told from its wording alone."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Literal

from rna.text.english.names import names_in
from rna.text.english.words import sentences, terms

Form = Literal["fact", "yes_no", "procedure", "list", "overview"]

UNANSWERED = "Nothing in the evidence answers: "
"""What the local reasoner puts before a question, for the local planner to search for."""

_MOST_KEYWORDS = 7
_WH = r"(?:what|which|who|whom|whose|when|where|why|how)"
_AUX = r"(?:am|is|are|was|were|do|does|did|can|could|may|must|should|will|would|has|have|had)"
_ASKS = re.compile(
    rf"\?|\b{_WH}\b|^{_AUX}\b|\b(?:whether|tell me|show me|give me|let me know)\b"
    r"|(?:^|\band |\bthen |\bplease )(?:list|explain|describe|summari[sz]e|name|find|report)\b",
    re.IGNORECASE,
)
_FOR_A_FIGURE = re.compile(rf"(?:when|how (?!{_AUX}\b))", re.IGNORECASE)
_POLITE = re.compile(
    r"^(?:(?:can|could|would|will) you (?:please )?|please )(?=.)(.*?)\??$", re.IGNORECASE
)
_COMMAND = re.compile(
    r"^(?:list|enumerate|name|summari[sz]e|explain|describe|outline|tell me about)(?: all)?\b ?",
    re.IGNORECASE,
)
_REFERS_BACK = re.compile(
    r"^(?:and|what about)\b|\b(?:it|its|they|them|their|those)\b"
    r"|\bthat\W*$|\b(?:is|was|does|did|about|for|of) that\b",
    re.I,
)
_PERSONAL = re.compile(r"(?:^|(?<=[a-z,.?!] ))(?:I|[Ww]e|[Mm]y|[Oo]ur|i|me|us)(?![\w.-])")
_EITHER = re.compile(
    r"^(?:is|are|was|were|do|does|did) (?!(?:I|we)\b).* or (?!not\b)", re.IGNORECASE
)
_JOINT = re.compile(
    rf"(?:[,;] and(?: also)?|;) (?=(?:{_WH}|{_AUX})\b)"
    rf"| and (?={_WH}(?: \w+){{0,3}} {_AUX}\b|who \w+s\b|{_AUX} (?:I|we|it|they|there)\b)",
    re.IGNORECASE,
)
_GRADED = (
    r"(?:high|low|larg|small|bigg|cheap|long|short|old|new|young|earli|lat|few"
    r"|dear|great|tall|heavi|light|fast|slow|near|clos|wid|deep)"
)
_MORE = rf"(?:{_GRADED}er|more|less|better|worse)"
_COMPARES = re.compile(
    rf"^(?:which|who|what)\b.*\b(?:{_MORE}(?! than)|first|last)\b.*[,:] .* or (?!{_MORE})"
    rf"|^{_AUX} .* or (?!{_MORE}).*\b(?:{_MORE}|first|last)\b"
    rf"|\bhow (?:much|many)(?: \w+)? {_MORE}\b.* than (?!\d)"
    rf"|^(?:which|who)\b.*\b(?:{_GRADED}est|(?<=the )(?:most|least))\b",
    re.IGNORECASE,
)
_COMPARED = re.compile(
    rf"\b(?:{_MORE}|{_GRADED}est|most|least|best|worst|than|first|last|before|after)\b", re.I
)
_OVER_ALL = re.compile(
    rf"\b(?:{_GRADED}est"
    r"|(?<!at )(?:most|least)|total|sum|average|altogether|combined)\b"
    r"|^(?:list|enumerate|name all|what are all|which (?:\w+ ){0,2}\w+s (?:are|were|have))\b",
    re.IGNORECASE,
)
_FORMS: tuple[tuple[Form, str], ...] = (
    (
        "procedure",
        r"\bhow (?:to|(?:do|can|should|would) (?:i|we))\b|\bwhat (?:do|should|must) (?:i|we) do\b"
        r"|^what(?: is|'s| are) the (?:\w+ )?(?:steps|process|procedure) (?:to|for)\b"
        r"|^what steps\b",
    ),
    ("list", r"^(?:list|enumerate|name all)\b|^what are all\b"),
    (
        "overview",
        r"^(?:summari[sz]e|explain|describe|outline|tell me about)\b"
        r"|^what(?: is|'s) (?:our|the) (?:\w+ ){0,3}policy(?: (?:on|for|about)\b|\W*$)",
    ),
    (
        "yes_no",
        # "It opened in 1908, was sold after which fire?" has a verb after a comma too.
        rf"(?:^|, (?!.*[^,] (?:which|what) )){_AUX}(?:n't)? "
        rf"(?!.*\b(?:{_WH}|how (?:many|much))(?: \w+)?\W*$)",
    ),
)


def asks(request: str) -> bool:
    """False for a bare instruction, such as "Refund order 17"."""
    return any(_ASKS.search(_direct(request[a:b])) for a, b in sentences(request))


def parts(request: str) -> list[str]:
    """The separate questions in a request. One that has a single question comes back whole.

    Each keeps the sentence before them, such as "I need a desk.", which says what they are about.
    """
    found: list[str] = []
    scene = ""
    for start, end in sentences(request):
        sentence = request[start:end]
        if _ASKS.search(_direct(sentence)):
            pieces = _JOINT.split(sentence)
            # "When and where was she born?" has one predicate, so it is one question.
            whole = not all(terms(piece) and len(piece.split()) > 2 for piece in pieces)
            found += [sentence] if whole else pieces
        elif not found and terms(sentence) and is_personal(sentence):
            scene = f"{sentence.rstrip('.!:')}. "
    found = [piece for piece in found if _ASKS.search(_direct(piece))]
    if len(found) < 2:
        return [request.strip()]
    return [f"{scene}{piece[0].upper()}{piece[1:].rstrip('?. ')}?" for piece in found]


def form(question: str) -> Form:
    """A fact is answered with a phrase, and every other form with whole sentences."""
    asked = _asked(question)
    for name, pattern in _FORMS:
        if name == "yes_no" and re.match(rf"(?:\w+ )?{_WH}\b(?! (?:I|we)\b)", asked, re.IGNORECASE):
            continue
        if re.search(pattern, asked, re.IGNORECASE):
            return "fact" if name == "yes_no" and _EITHER.search(asked) else name
    return "fact"


def is_compound(question: str) -> bool:
    """Whether it asks for two things that `parts` cannot part, as "How often, and where?" does."""
    return bool(_JOINT.search(question) or re.search(rf", and \w+ {_WH}\b", question, re.I))


def is_personal(question: str) -> bool:
    """Whether the asker speaks of themselves."""
    return bool(_PERSONAL.search(question))


def sets_a_scene(question: str) -> bool:
    """Whether the asker says something of themselves before they ask."""
    return any(is_personal(question[start:end]) for start, end in sentences(question)[:-1])


def is_keywords(question: str) -> bool:
    """Whether it is a few words with no question word, like "coworking subsidy?"."""
    is_short = len(question.split()) <= _MOST_KEYWORDS
    return is_short and not re.search(rf"\b{_WH}\b", question, re.IGNORECASE)


def is_a_quiz(question: str, passages: Iterable[str]) -> bool:
    """Whether it is like those that the local models learnt from, so that their "no answer" holds.

    Those are whole, impersonal questions, with names or with several of a passage's own words. When
    one has no answer it is because a detail is wrong, and the nearest sentence would mislead.
    """
    if is_personal(question) or is_keywords(question):
        return False
    asked = set(terms(question))
    if len(asked) > _MOST_KEYWORDS or not all(name.isupper() for name in names_in(question)):
        return True
    # A sentence with a figure shows what the figure is for, so it misleads less.
    fewest = 4 if _FOR_A_FIGURE.match(question) else 2
    return any(len(asked.intersection(terms(each))) >= fewest for each in passages)


def refers_back(question: str) -> bool:
    """Whether it leans on what came before, as "And who approves it?" does."""
    return bool(_REFERS_BACK.search(_asked(question)))


def over_all(question: str) -> list[str]:
    """Its words that ask to rank, add up or list many things, such as "cheapest" and "total"."""
    return _OVER_ALL.findall(_asked(question))


def needs_comparing(question: str, text: str) -> bool:
    """Whether it asks which is older, say, and ``text`` leaves that to be worked out."""
    return bool(_COMPARES.search(_asked(question))) and not _COMPARED.search(text)


def compares(question: str) -> bool:
    """Whether it sets things against each other, as "Are they in the same city?" does."""
    return bool(re.search(rf"\b(?:same|different|alike|equal|{_MORE})\b", question, re.IGNORECASE))


def subject(request: str) -> str:
    """What "Summarise the leave policy" is about: "the leave policy"."""
    return _COMMAND.sub("", _direct(request)).rstrip(".?")


def _asked(request: str) -> str:
    """The last sentence that asks something, without those that set the scene."""
    said = [request[start:end] for start, end in sentences(request)] or [request]
    return _direct(([each for each in said if _ASKS.search(each)] or said)[-1])


def _direct(sentence: str) -> str:
    return _POLITE.sub(r"\1", " ".join(sentence.split()))
