"""What differs between an episode and its fork, and how much that matters."""

from __future__ import annotations

from collections import Counter
from decimal import Decimal
from typing import Literal, get_args

from rna.contracts.base import Frozen, Json
from rna.contracts.budget import Cost
from rna.contracts.result import Result
from rna.episodes import Episode
from rna.episodes.journal import Record
from rna.evals.backtest.recorded_tools import NOT_RECORDED
from rna.foundation import addresses
from rna.foundation.values import dumps

Kind = Literal["new_action", "failed", "lost_action", "ruling", "status", "answer", "cost"]
KINDS: tuple[Kind, ...] = get_args(Kind)
"""The worst comes first."""
_DEARER = Decimal("1.1")


class Call(Frozen):
    """A tool call that was asked for, and how the policy and the step check ruled on it."""

    tool: str
    args: dict[str, Json]
    ruling: str
    writes: bool

    def __str__(self) -> str:
        return f"{self.tool} {dumps(self.args)} ({self.ruling})"


class Side(Frozen):
    """``usd`` counts the calls that a fork copied at what they cost in its parent."""

    episode_id: str
    status: str
    answer: str | None
    calls: tuple[Call, ...]
    usd: Decimal | None


class Difference(Frozen):
    """``partial`` says why the two could be compared only up to a point."""

    question: str
    kinds: tuple[Kind, ...]
    before: Side
    after: Side
    partial: str | None = None

    @property
    def rank(self) -> tuple[int, int]:
        return KINDS.index(self.kinds[0]) if self.kinds else len(KINDS), -len(self.kinds)

    def only_in(self, side: Side) -> list[Call]:
        other = self.after if side is self.before else self.before
        return [each for each in side.calls if each not in other.calls]


def compare(parent: Episode, fork: Episode) -> Difference:
    stop = _unapproved_round(parent.record)
    before = _side(parent, stop, parent.cost)
    copied = [e.address for e in fork.events if e.data.get("from") == "parent"]
    results = parent.record.results
    reused = Cost.total([results[each].cost for each in copied if each in results])
    after = _side(fork, stop, Cost.total([fork.cost, reused]))
    then, now = (_permitted_writes(each) for each in (before, after))
    found: dict[Kind, object] = {
        "new_action": now - then,
        "lost_action": then - now,
        "ruling": _ruled_otherwise(before, after),
    }
    if stop is None:
        found |= {
            "failed": after.status == "failed" != before.status,
            "status": before.status != after.status,
            "answer": _says_otherwise(before.answer, after.answer, "stream" in parent.record.start),
            "cost": before.usd is not None and (after.usd or 0) > before.usd * _DEARER,
        }
    partial = None
    if stop is not None:
        partial = "a step waited for a person who did not approve it, so only the calls count"
    elif any(NOT_RECORDED in str(e.data.get("error", "")) for e in fork.events):
        partial = "it asked for a tool's result that the episode does not hold"
    elif now - then:
        partial = "its new write was refused, and what it said afterwards reflects that"
    kinds = tuple(kind for kind in KINDS if found.get(kind))
    return Difference(
        question=parent.question, kinds=kinds, before=before, after=after, partial=partial
    )


def _unapproved_round(record: Record) -> int | None:
    """A fork asks nobody about a step, so it cannot follow a rejection or a wait."""
    for event in record.events:
        if event.kind == "escalation" and "tool" in event.data["request"]:
            decided = record.results.get(addresses.join(event.address, addresses.DECISION))
            approved = decided and decided.data["result"]["choice"] in ("approve", "edit")
            if not approved or event.data["request"]["kind"] == "outcome_unknown":
                return addresses.round_of(event.address)
    return None


def _own_result(record: Record) -> Result:
    """What the agent came to by itself, before any reviewer ruled on its answer."""
    ends = [Result.model_validate(e.data["result"]) for e in record.events if e.kind == "end"]
    return next((r for r in ends if any(each.draft for each in r.escalations)), ends[-1])


def _side(episode: Episode, last_round: int | None, cost: Cost) -> Side:
    record, calls = episode.record, []
    writers = _writers(episode.record.start["agent"])
    for event in sorted(record.events, key=lambda e: (addresses.round_of(e.address), e.address)):
        if event.kind != "permission" or addresses.last_key(event.address) != "permission":
            continue
        if last_round is None or addresses.round_of(event.address) <= last_round:
            permit, step = event.data.get("result", {}), addresses.parent(event.address)
            check = record.results.get(addresses.join(step, addresses.STEP_CHECK))
            doubted = check is not None and not check.data.get("result", {}).get("passed")
            parts = [permit.get("effect", "deny"), "confirm" * ("confirm" in permit)]
            ruling = ", ".join(dict.fromkeys(filter(None, [*parts, "doubted" * doubted])))
            name, args = event.data["name"], permit.get("args", event.data["request"]["args"])
            calls.append(Call(tool=name, args=args, ruling=ruling, writes=name in writers))
    result = _own_result(record)
    drafts = (each.draft.answer for each in result.escalations if each.draft)
    return Side(
        episode_id=episode.id,
        status=result.status.value,
        answer=next(drafts, result.reply or result.answer),
        calls=tuple(calls),
        usd=cost.usd,
    )


def _writers(agent: dict[str, Json]) -> set[str]:
    own = {each["name"] for each in agent.get("tools", ()) if each.get("effect") == "write"}
    return own.union(*map(_writers, agent.get("agents", {}).values()))


def _key(call: Call) -> tuple[str, str]:
    return call.tool, dumps(dict(sorted(call.args.items())))


def _permitted_writes(side: Side) -> set[tuple[str, str]]:
    return {_key(c) for c in side.calls if c.writes and c.ruling not in ("deny", "invalid")}


def _ruled_otherwise(before: Side, after: Side) -> bool:
    """Whether a call that both asked for was first ruled on in two ways."""
    then, now = ({_key(c): c.ruling for c in reversed(side.calls)} for side in (before, after))
    return any(then[key] != now[key] for key in then.keys() & now.keys())


def _says_otherwise(before: str | None, after: str | None, streamed: bool) -> bool:
    """A streamed reply also holds what the model said beside its calls, and a fork's does not."""
    then, now = (" ".join((each or "").split()) for each in (before, after))
    return then != now and not (streamed and now and then.endswith(now))


def counts(differences: list[Difference]) -> dict[Kind, int]:
    found = Counter(kind for each in differences for kind in each.kinds)
    return {kind: found[kind] for kind in KINDS if found[kind]}
