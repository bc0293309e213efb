"""What an episode's first event holds."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from rna.contracts.base import Json
from rna.contracts.conversation import ChatMessage
from rna.contracts.principal import Principal
from rna.episodes import telemetry
from rna.episodes.journal import introduced
from rna.errors import ConflictError, InputError
from rna.foundation.values import clean_text, to_json
from rna.machine import PATCHES
from rna.memory import read_messages

MAX_QUESTION = 32_000
MAX_INSTRUCTIONS = 200_000
MAX_TAGS = 32
_EPISODE_ID = re.compile(r"[\w.:@=+\-]{1,128}(?<!\.json)", re.ASCII | re.IGNORECASE)
_LABEL = re.compile("[^\x00-\x1f\ud800-\udfff]{1,256}")


def require_id(episode_id: str) -> str:
    if not isinstance(episode_id, str) or not _EPISODE_ID.fullmatch(episode_id):
        raise InputError("An episode's id is 1 to 128 letters, digits or any of . _ : @ = + -")
    return episode_id


def require_label(what: str, text: str) -> str:
    if not isinstance(text, str) or not _LABEL.fullmatch(text):
        raise InputError(f"{what} is 1 to 256 characters of text on one line.")
    return text


def require_question(question: str) -> str:
    if not isinstance(question, str):
        raise InputError(f"A question is text, not a {type(question).__name__}.")
    if len(question) > MAX_QUESTION:
        raise InputError(
            f"The question has {len(question):,} characters, and the limit is {MAX_QUESTION:,}. "
            "Index long text as a document, and ask about it."
        )
    if not question.strip():
        raise InputError("The question is empty. Say what to ask or do.")
    return clean_text(question)


@dataclass(frozen=True)
class Submission:
    """What a caller asks for, as the arguments of ``run`` and ``chat`` give it."""

    question: str
    principal: Principal | None = None
    thread: str | None = None
    tags: Sequence[str] = ()
    instructions: str = ""
    deps: object = None
    history: Sequence[ChatMessage] | None = None
    """What came before the question. It is None for ``run``, and a list for ``chat``."""
    stream: bool = False
    trial: bool = False
    """It only tries the agent out: no write runs, and an escalation is withdrawn at once."""

    @classmethod
    def turn(cls, messages: object, **options: Any) -> Submission:
        """A turn of a conversation, from text or a list of messages."""
        question, history = read_messages(messages)
        return cls(question, history=history, **options)


def opening(agent: Json, request: Submission, redact: Callable[[Json], Json]) -> dict[str, Json]:
    question, principal = require_question(request.question), request.principal
    thread, tags = request.thread, request.tags
    if not isinstance(request.instructions, str) or len(request.instructions) > MAX_INSTRUCTIONS:
        raise InputError(f"instructions= takes text of at most {MAX_INSTRUCTIONS:,} characters.")
    if not isinstance(principal, Principal | None):
        raise InputError("principal= takes a Principal: Principal(id=..., scopes={...}).")
    if isinstance(tags, str) or len(tags) > MAX_TAGS:
        raise InputError(f"tags= takes a list of at most {MAX_TAGS} strings.")
    instructions, history = clean_text(request.instructions), to_json(request.history)
    said = [question, instructions, history]
    stored = [each and redact(each) for each in said]
    start = {
        "question": stored[0],
        "principal": (principal or Principal()).model_dump(mode="json"),
        "thread": thread is not None and require_label("A thread", thread),
        "tags": [redact(require_label("A tag", tag)) for tag in to_json(tags)],
        "trace_id": telemetry.trace_id(),
        "agent": agent,
        "patches": list(PATCHES),
        "instructions": stored[1],
        "trial": request.trial,
        "own_deps": request.deps is not None,
        "chat": request.history is not None,
        "history": stored[2],
        "stream": request.history is not None and request.stream,
        **introduced(said, stored),
    }
    return {key: value for key, value in start.items() if value}


def require_same_request(
    episode_id: str, recorded: dict[str, Json], asked: dict[str, Json]
) -> None:
    """A retried request continues its episode. Any other must not see it."""
    for field in ("principal", "question", "thread", "chat", "history", "instructions"):
        if recorded.get(field) != asked.get(field):
            raise ConflictError(f"Episode {episode_id} exists with another {field}. Use a new id.")
