"""Turns step results into evidence, ranks it, and packs it for a prompt."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from pydantic import ValidationError

from rna.contracts.evidence import Evidence, Passage, Retrieval
from rna.contracts.plan import StepOutcome
from rna.contracts.tool import ToolSpec
from rna.foundation.values import as_text, digest
from rna.models.chat import tokens

_LABEL_TOKENS = 24
_SMALLEST_CUT = 100
_LEAD_WAITS = 2


def retrieval_of(outcome: StepOutcome, spec: ToolSpec) -> Retrieval | None:
    """The passages of a step that returns passages."""
    if spec.returns != "passages":
        return None
    result = outcome.result
    try:
        return Retrieval.model_validate(
            {"passages": result} if isinstance(result, list) else result
        )
    except ValidationError:
        return None


def gather(outcomes: Iterable[StepOutcome], specs: Mapping[str, ToolSpec]) -> tuple[Evidence, ...]:
    """Every result once, best first: plain results in plan order, then each search's best in turn.

    Scores from different queries are not comparable, so searches take turns. One that follows a
    lead from another passage is a guess, and waits for the best direct results.
    """
    found: dict[tuple[str, ...], Evidence] = {}
    plain: list[Evidence] = []
    turns: list[tuple[int, Iterator[Evidence]]] = []
    for outcome in outcomes:
        if outcome.status != "succeeded":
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
            # A write that several steps asked for happened once.
            key = (digest([item.tool, outcome.args]) if item.written else item.id,)
            if not (outcome.same_as and key in found):
                plain.append(found.setdefault((item.id,) if key in found else key, item))
            continue
        queue = iter([_once(passage, found, origin) for passage in retrieval.passages])
        wait = _LEAD_WAITS if spec.hints.get("role") and outcome.args.get("follow") else 0
        turns += [(wait + turn, queue) for turn in range(len(retrieval.passages))]
    ranked: dict[str, Evidence] = {}
    for _, queue in sorted(turns, key=lambda turn: turn[0]):
        if best := next((item for item in queue if item.id not in ranked), None):
            ranked[best.id] = best
    return (*plain, *ranked.values())


def _once(
    passage: Passage, found: dict[tuple[str, ...], Evidence], origin: Mapping[str, str]
) -> Evidence:
    """The evidence that already holds this passage's text, or else new evidence."""
    key = (passage.source, passage.section or "", passage.text)
    if key not in found:
        for held, item in found.items():
            if held[:2] == key[:2] and passage.text in item.text:
                return item
        found[key] = Evidence(**dict(passage), id=f"e{len(found) + 1}", **origin)
    return found[key]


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
