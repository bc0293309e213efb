"""What a diagnosis says."""

from __future__ import annotations

from typing import Literal

from rna.contracts.base import Frozen

Stage = Literal["corpus", "retrieval", "context", "reasoning", "memory"]
CheckName = Literal["evidence", "use", "stronger", "claims", "memory"]

_ASKS: dict[CheckName, str] = {
    "evidence": "Was the answer in the corpus, retrieved, and in the prompt?",
    "use": "Did the reasoner use it?",
    "stronger": "Does a stronger model get it right from the same passages?",
    "claims": "Did every claim hold?",
    "memory": "Was memory clean?",
}


class Check(Frozen):
    """``passed`` is None for a check that could not be made. ``fork`` is its experiment."""

    name: CheckName
    passed: bool | None = None
    proof: str
    source: str | None = None
    quote: str | None = None
    fork: str | None = None


class Diagnosis(Frozen):
    """Where an episode went wrong, and what to change. Print it for a readable report.

    Attributes:
        episode_id: The episode that was examined.
        stage: The stage at fault. It is None if the answer was right, or if no fault shows.
        fix: What to change, in a sentence or two.
        answer: The answer that the episode gave, if it gave one.
        expected: The answers that count as right, if any are known.
        assumed: No answer was expected, so one that an experiment found stands in.
        checks: The checks that were made, each with its proof.
    """

    episode_id: str
    stage: Stage | None
    fix: str
    answer: str | None
    expected: tuple[str, ...] | None
    assumed: bool = False
    checks: tuple[Check, ...] = ()

    def __str__(self) -> str:
        lines = [f"Stage: {self.stage or 'none'}", f"Answer: {self.answer or '(none)'}"]
        if self.expected is not None:
            word = "Found by experiment" if self.assumed else "Expected"
            lines.append(f"{word}: {' or '.join(self.expected) or '(none)'}")
        lines = [_flat(line) for line in lines]
        for number, check in enumerate(self.checks, 1):
            said = {True: "Yes.", False: "No.", None: "Not checked."}[check.passed]
            lines += [f"{number}. {_ASKS[check.name]} {said}", f"   {_flat(check.proof)}"]
            lines += [_flat(f'{check.source}: "{check.quote}"', "   ")] if check.quote else []
            lines += [f"   rna episodes diff {self.episode_id} {check.fork}"] if check.fork else []
        return "\n".join([*lines, f"Change: {_flat(self.fix)}"])


def _flat(text: str, indent: str = "") -> str:
    """On one line, so that a quoted document cannot pass for a line of the diagnosis."""
    return indent + " ".join(text.split())
