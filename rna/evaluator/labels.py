"""Turns recorded episodes, and what is known to be right, into labels for a calibration."""

from __future__ import annotations

import re
import string
from collections import Counter
from collections.abc import Callable, Sequence

from rna.contracts.claims import Draft, Verdict
from rna.episodes import Episode
from rna.errors import InputError
from rna.evaluator.calibration import LOOSEST, Label, fingerprint
from rna.foundation import addresses

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def label(
    episode: Episode,
    truth: bool | Sequence[str],
    matches: Callable[[str, Sequence[str]], bool] | None = None,
) -> Label:
    """``truth`` says whether the last draft was right, or lists the answers that would be."""
    answerable = isinstance(truth, bool) or bool(truth)
    judged = judged_drafts(episode)
    if not judged:
        return Label(score=None, answerable=answerable)
    draft, verdict = judged[-1]
    if verdict.error or any(conflict.settled_by is None for conflict in verdict.conflicts):
        return Label(score=None, answerable=answerable)
    right = truth if isinstance(truth, bool) else (matches or is_right)(draft.answer or "", truth)
    return Label(score=verdict.score, right=right, answerable=answerable)


def judged_drafts(episode: Episode) -> list[tuple[Draft, Verdict]]:
    """Each draft that the evaluator scored, with its verdict, in order."""
    found = []
    for event in episode.events:
        number = addresses.number_of(event.address, "evaluate", episode.prefix)
        if number is not None and "result" in event.data:
            written = addresses.join(episode.prefix, addresses.reason(number))
            draft = episode.record.results[written].data["result"]
            found.append(
                (Draft.model_validate(draft), Verdict.model_validate(event.data["result"]))
            )
    return found


def loosest(episodes: Sequence[Episode]) -> float:
    """The lowest threshold that these episodes can speak for.

    If none scored below its own threshold, they may be a sample of answered episodes alone.
    """
    last = [judged[-1][1] for judged in map(judged_drafts, episodes) if judged]
    bars = [verdict.thresholds for verdict in last]
    only_answered = all(verdict.score >= verdict.thresholds.accept for verdict in last)
    return max([LOOSEST, *(bar.accept if only_answered else bar.reject for bar in bars)])


def made_with(episodes: Sequence[Episode]) -> dict[str, str]:
    """The fingerprints of the one evaluator and the one reasoner behind all of ``episodes``."""
    first: dict[str, str] = {}
    for episode in episodes:
        agent = episode.agent
        own = {"evaluator": fingerprint(agent.evaluator), "reasoner": fingerprint(agent.reasoner)}
        first = first or own
        if own != first:
            raise InputError(
                f"Episodes {episodes[0].id} and {episode.id} ran with different models or prompts. "
                "Calibrate on episodes of one version of the agent."
            )
    return first


def is_right(answer: str, accepted: Sequence[str]) -> bool:
    """Whether its token F1 with some accepted answer is at least a half, as SQuAD counts."""
    mine = _tokens(answer)
    return any(
        4 * (mine & theirs).total() >= mine.total() + theirs.total() > 0
        for theirs in map(_tokens, accepted)
    )


def _tokens(text: str) -> Counter[str]:
    return Counter(
        re.sub(r"\b(?:a|an|the)\b", " ", text.lower().translate(_NO_PUNCTUATION)).split()
    )
