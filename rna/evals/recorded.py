"""What an episode's record says was planned, shown to the reasoner, written and recalled."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from rna.contracts.base import Json
from rna.contracts.claims import Draft
from rna.contracts.conversation import ChatMessage
from rna.contracts.evidence import Evidence, Recollection
from rna.contracts.plan import Plan, Step
from rna.contracts.result import Result
from rna.episodes import Episode
from rna.episodes.journal import Event
from rna.foundation import addresses
from rna.tools import pack


@dataclass(frozen=True)
class RecordedDraft:
    """One call of the reasoner. ``shown`` is the evidence as it stood in the prompt."""

    address: str
    shown: tuple[Evidence, ...]
    draft: Draft | None


def _proposals(episode: Episode) -> Iterator[Event]:
    return (e for e in episode.events if addresses.is_proposal(e.address, episode.prefix))


def outcome(episode: Episode) -> Result | None:
    """Its result; for a trial, the one from before its escalation was withdrawn."""
    if episode.prefix or not episode.record.start.get("trial"):
        return episode.result
    endings = (each.data["result"] for each in episode.events if each.kind == "end")
    return next(map(Result.model_validate, endings), None)


def draftings(episode: Episode) -> list[RecordedDraft]:
    evidence = episode.result.evidence if episode.result else ()
    if episode.agent.converses:  # the planner's closing text is the draft, and it saw every result
        return [
            RecordedDraft(event.address, evidence, Draft(answer=reply))
            for event in _proposals(episode)
            if (reply := (event.data.get("result") or {}).get("reply")) is not None
        ]
    found = []
    for event in episode.events:
        if addresses.number_of(event.address, "reason", episode.prefix) is None:
            continue
        asked, written = event.data["request"], event.data.get("result")
        kept = asked.get("evidence", ())
        offered = [each for each in evidence if each.id in (*kept, *asked.get("dropped", ()))]
        packed = {each.id: each for each in pack(offered, episode.agent.limits.context_tokens)[0]}
        shown = (
            packed.get(each.id, each) if each.id in asked.get("cut", ()) else each
            for each in offered
            if each.id in kept
        )
        found.append(RecordedDraft(event.address, tuple(shown), written and Draft(**written)))
    return found


def response(result: Result) -> str | None:
    """What to compare with an expected answer, which for a turn may be a question back."""
    return result.reply if result.status == "replied" else result.answer


def last_answer(episode: Episode) -> str | None:
    """The answer that was given, or else the last that was drafted and withheld."""
    drafted = (each.draft.answer for each in reversed(draftings(episode)) if each.draft)
    return (episode.result and episode.result.answer) or next(filter(None, drafted), None)


def planned_steps(episode: Episode) -> list[Step]:
    """Of each round's last proposal, whether or not they were let run."""
    rounds = {
        addresses.parent(event.address): event.data.get("result") for event in _proposals(episode)
    }
    plans = (Plan.model_validate(each) for each in rounds.values() if isinstance(each, dict))
    return [step for plan in plans for step in plan.steps]


def queries(episode: Episode) -> list[str]:
    """The text that the steps were given, apart from passages that a second hop follows."""
    return [
        value
        for step in planned_steps(episode)
        for name, value in step.args.items()
        if isinstance(value, str) and name != "follow"
    ]


def recalled(episode: Episode) -> list[Recollection]:
    events = (each for each in episode.events if each.address == addresses.RECALL)
    return [_recollection(each) for event in events for each in event.data.get("result", ())]


def _recollection(item: Json) -> Recollection:
    """A turn recalls whole messages, where a run recalls texts."""
    if "message" not in item:
        return Recollection(**item)
    message = ChatMessage.model_validate(item["message"])
    role = "user" if message.role == "user" else "result" if message.role == "tool" else "reply"
    return Recollection(id=item["id"], episode_id=item["episode_id"], role=role, text=message.text)
