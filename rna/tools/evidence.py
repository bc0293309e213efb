"""Turns step results into evidence, ranks it, and packs it for a prompt."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from pydantic import ValidationError

from rna.contracts.evidence import Evidence, Passage, Retrieval
from rna.contracts.plan import StepOutcome
from rna.contracts.tool import ToolSpec
from rna.episodes.values import as_text
from rna.models import tokens

_LABEL_TOKENS = 24
_SMALLEST_CUT = 100


def retrieval_of(outcome: StepOutcome, spec: ToolSpec) -> Retrieval | None:
    """The passages of a step that returns passages."""
    if spec.returns != "passages":
        return None
    result = outcome.result
    try:
        return Retrieval.model_validate({"passages": result} if isinstance(result, list) else result)
    except ValidationError:
        return None


def gather(outcomes: Iterable[StepOutcome], specs: Mapping[str, ToolSpec]) -> tuple[Evidence, ...]:
    """Every result once, best first: plain results in plan order, then each search's best in turn.

    Scores from different queries are not comparable, so ranks are interleaved.
    """
    found: dict[tuple[str, str], Evidence] = {}
    ranks: dict[str, int] = {}
    for outcome in outcomes:
        if outcome.status != "succeeded" or outcome.same_as:
            continue
        spec = specs[outcome.tool]
        origin = {"step": outcome.step, "tool": outcome.tool}
        if (retrieval := retrieval_of(outcome, spec)) is None:
            item = Evidence(
                id=f"e{len(found) + 1}",
                source=outcome.tool,
                text=as_text(outcome.result),
                metadata={"args": outcome.args} if outcome.args else {},
                written=spec.effect == "write",
                **origin,
            )
            found[item.id, ""], ranks[item.id] = item, -1
            continue
        for rank, passage in enumerate(retrieval.passages):
            item = found.setdefault(
                (passage.source, passage.text), _evidence(passage, len(found) + 1, origin)
            )
            ranks[item.id] = min(rank, ranks.get(item.id, rank))
    return tuple(sorted(found.values(), key=lambda item: ranks[item.id]))


def _evidence(passage: Passage, position: int, origin: Mapping[str, str]) -> Evidence:
    return Evidence(**dict(passage), id=f"e{position}", **origin)


def pack(evidence: Sequence[Evidence], budget: int) -> tuple[tuple[Evidence, ...], dict[str, str]]:
    """What fits in ``budget`` tokens, and for the rest whether it was ``cut`` or ``dropped``.

    Of plain results the latest are kept first, since later steps build on earlier ones. No piece
    takes more than half of the budget unless it is alone.
    """
    plain = [item for item in evidence if item.score is None and item.source == item.tool]
    first = {item.id for item in plain}
    kept: dict[str, Evidence] = {}
    lost: dict[str, str] = {}
    total = sum(tokens.estimate(item.text) + _LABEL_TOKENS for item in evidence)
    most = budget if len(evidence) == 1 or total <= budget else budget // 2
    for item in [*reversed(plain), *(item for item in evidence if item.id not in first)]:
        room = min(budget, most) - _LABEL_TOKENS
        if tokens.estimate(item.text) <= room:
            kept[item.id] = item
        elif room >= _SMALLEST_CUT or (room > 0 and not kept):
            kept[item.id], lost[item.id] = _cut(item, room), "cut"
        else:
            lost[item.id] = "dropped"
            continue
        budget -= tokens.estimate(kept[item.id].text) + _LABEL_TOKENS
    return tuple(kept[item.id] for item in evidence if item.id in kept), lost


def _cut(item: Evidence, room: int) -> Evidence:
    text = item.text.encode()[: max(0, room - 12) * 4].decode(errors="ignore")
    note = f" [cut: {len(item.text) - len(text):,} more characters]"
    return item.model_copy(update={"text": text + note})
