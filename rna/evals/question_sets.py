"""Recorded episodes as the lines of a question file."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator

from rna.contracts.base import Json
from rna.contracts.conversation import ChatMessage
from rna.episodes import Episode, Feedback, Store
from rna.foundation import addresses
from rna.foundation.values import dumps
from rna.memory import paired


def question_lines(store: Store, episode_ids: Iterable[str]) -> Iterator[str]:
    """What an episode did is what is expected, unless someone has marked it wrong."""
    for episode in map(store.get, episode_ids):
        row: dict[str, Json] = {"id": episode.id, "question": episode.question}
        result, turn = episode.result, "chat" in episode.record.start
        if turn:
            row["history"] = list(map(_as_openai, _history(episode)))
        if result and all(each.correct for each in Feedback(store).of(episode.id)):
            if result.answer is not None:
                row["answers"] = [result.answer]
            if turn and result.status in ("answered", "replied"):
                row["calls"] = list(_calls(episode))
        yield f"{json.dumps(row)}\n"


def _history(episode: Episode) -> list[ChatMessage]:
    """What the model was shown: the client's history if it sent one, and else the thread's."""
    given = list(map(ChatMessage.model_validate, episode.record.start.get("history", ())))
    recall = episode.record.results.get(addresses.RECALL)
    if recall is None or any(each.role != "system" for each in given):
        return given
    items = (each for each in recall.data.get("result", ()) if "message" in each)
    held = paired(ChatMessage.model_validate(each["message"]) for each in items)
    return [*given, *(each for each in held if not each.confirmation and each.role != "note")]


def _as_openai(message: ChatMessage) -> dict[str, Json]:
    calls = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": dumps(c.args)}}
        for c in message.calls
    ]
    more = {"tool_calls": calls, "tool_call_id": message.call_id}
    return {"role": message.role, "content": message.text, **{k: v for k, v in more.items() if v}}


def _calls(episode: Episode) -> Iterator[dict[str, Json]]:
    seen = []
    for event in episode.events:
        own = addresses.last_key(event.address) == addresses.permission()
        if event.kind == "permission" and own and not addresses.depth(event.address):
            call = {"name": event.data["name"], "args": event.data["request"]["args"]}
            if call not in seen:
                seen.append(call)
                yield call
