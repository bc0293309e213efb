"""What an episode's first event holds."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from rna.contracts.base import Json
from rna.contracts.principal import Principal
from rna.episodes import telemetry
from rna.episodes.values import clean_text, to_json
from rna.errors import ConflictError, InputError
from rna.machine.versions import PATCHES

MAX_QUESTION = 32_000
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


def opening(
    agent: Json,
    question: str,
    principal: Principal | None,
    thread: str | None,
    tags: Sequence[str],
    redact: Callable[[Json], Json],
) -> dict[str, Json]:
    question = require_question(question)
    if not isinstance(principal, Principal | None):
        raise InputError("principal= takes a Principal: Principal(id=..., scopes={...}).")
    if isinstance(tags, str) or len(tags) > MAX_TAGS:
        raise InputError(f"tags= takes a list of at most {MAX_TAGS} strings.")
    start = {
        "question": redact(question),
        "principal": (principal or Principal()).model_dump(mode="json"),
        "thread": thread is not None and require_label("A thread", thread),
        "tags": [redact(require_label("A tag", tag)) for tag in to_json(tags)],
        "trace_id": telemetry.trace_id(),
        "agent": agent,
        "patches": list(PATCHES),
    }
    return {key: value for key, value in start.items() if value}


def require_same_request(
    episode_id: str, recorded: dict[str, Json], asked: dict[str, Json]
) -> None:
    """A retried request continues its episode. Any other must not see it."""
    for field in ("principal", "question", "thread"):
        if recorded.get(field) != asked.get(field):
            raise ConflictError(f"Episode {episode_id} exists with another {field}. Use a new id.")
