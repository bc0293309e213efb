"""What a verifier makes of one sentence of a reply."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from rna.contracts.claims import Citation, FindingKind
from rna.evaluator.replies.details import Detail
from rna.evaluator.replies.figures import Figures
from rna.evaluator.replies.grounds import Grounds
from rna.evaluator.replies.sentences import Sentence

NO_WRITE = (
    "No write that succeeded did this. Call the tool first, or say only what has been done so far."
)
UNSUPPORTED = (
    "Neither a tool's result nor the instructions say this. Look it up, say that the user said "
    "it if they did, or leave it out."
)


@dataclass(frozen=True)
class Reply:
    """The sentences to check, what became of their details, and what was sent before them."""

    sentences: Sequence[Sentence]
    """With those that were delivered, which headings may point to."""
    figures: Sequence[Figures]
    first: int
    """The position of the first sentence that has not been delivered."""
    grounds: Grounds

    @property
    def positions(self) -> range:
        return range(self.first, len(self.sentences))

    def in_context(self, position: int) -> str:
        """A sentence after the headings that it stands under."""
        sentence = self.sentences[position]
        above = [self.sentences[each].text for each in sentence.headings[::-1]]
        return " ".join([*above, sentence.text])


@dataclass(frozen=True)
class Assessment:
    """A sentence claims something, claims nothing, or says that the answer is not known."""

    kind: Literal["claim", "nothing", "unknown"] = "claim"
    score: float = 1.0
    problem: str = UNSUPPORTED
    """What to tell the model if the score is too low."""
    fault: FindingKind = "invented_detail"
    citations: tuple[Citation, ...] = ()
    model: str | None = None
    calculation: str | None = None


def not_found(missing: Sequence[Detail]) -> Assessment:
    listed = ", ".join(dict.fromkeys(detail.text for detail in missing))
    problem = (
        f"The tools' results and the instructions do not give {listed} for this, and it cannot be "
        "computed from them. Correct it, or state the figures that it is computed from."
    )
    return Assessment(score=0, problem=problem)


def only_from_user(said: Sequence[Detail]) -> Assessment:
    listed = ", ".join(dict.fromkeys(detail.text for detail in said))
    problem = f"Only the user said {listed}. Look it up, or say that it is what the user said."
    return Assessment(score=0, problem=problem, fault="conflated_sources")
