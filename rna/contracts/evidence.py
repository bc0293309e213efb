"""What tools bring back."""

from __future__ import annotations

from datetime import datetime

from pydantic import ConfigDict, Field

from rna.contracts.base import Frozen, Json

# A user's tool may take these types as arguments. Their JSON Schema is then part of recorded
# prompts, so its description must stay as it was released for old episodes to replay.
_SCHEMA_DESCRIPTIONS = {
    "Passage": "A piece of a document. ``source`` is the document's id; a higher score is better.",
    "Retrieval": "Passages, together with what could not be read on the way to them.",
    "Evidence": (
        "A passage or a tool's result, under the id that claims cite: ``e1``, ``e2``, …\n\n"
        "Ids follow position in the plan. A tool's plain result has the tool's name as its source."
    ),
}


def _keep_released_description(schema: dict[str, Json], model: type[object]) -> None:
    if model.__module__ == __name__:  # a user's subclass keeps its own docstring
        schema["description"] = _SCHEMA_DESCRIPTIONS[model.__name__]


class Passage(Frozen):
    """A piece of a document. Each passage that a tool returns becomes one piece of evidence.

    Attributes:
        source: The document's id, such as its path or URL.
        text: The passage itself.
        score: Its relevance to the query. Higher is better.
        title: The document's title.
        section: Where to look in the document: its headings, page, sheet or rows.
        timestamp: The document's date.
        metadata: The document's other fields, which filters can test.
    """

    model_config = ConfigDict(json_schema_extra=_keep_released_description)

    source: str
    text: str
    score: float | None = None
    title: str | None = None
    section: str | None = None
    timestamp: datetime | None = None
    metadata: dict[str, Json] = Field(default_factory=dict)


class Retrieval(Frozen):
    """A tool's passages, together with a report of what it could not read.

    Attributes:
        passages: What was found.
        problems: One message for each document or part that could not be read.
    """

    model_config = ConfigDict(json_schema_extra=_keep_released_description)

    passages: tuple[Passage, ...] = ()
    problems: tuple[str, ...] = ()


class Evidence(Passage):
    """A passage or a tool's result, under the id that claims cite.

    For a tool's plain result, ``source`` is the tool's name. `Passage` describes the other fields.

    Attributes:
        id: ``e1``, ``e2`` and so on, in the order of the plan.
        step: The id of the step that produced it.
        tool: The name of that step's tool.
        written: Whether it is the result of a write.
    """

    id: str
    step: str = ""
    tool: str = ""
    written: bool = False

    @property
    def position(self) -> int:
        """The number in its id, such as 3 for ``e3``."""
        return int(self.id[1:])


class Memory(Frozen):
    """How much of a thread an episode recalls, and for how long.

    Attributes:
        tokens: How much `Agent.run` recalls. Older turns are shortened to fit.
        days: The age after which a memory is no longer recalled. It stays in the store.
        chat_tokens: How much a turn of `Agent.chat` recalls.
    """

    tokens: int = Field(default=1000, ge=0)
    days: float = Field(default=30, gt=0, le=36_500)
    chat_tokens: int = Field(default=32_000, ge=0)


class Recollection(Frozen):
    """Something remembered from a conversation. It gives context, and cannot be cited.

    Attributes:
        id: The memory's id, by which it can be retracted.
        role: ``user`` for the user's words, ``claim`` for a verified or approved claim, and
            ``action`` for a write that was made. `Agent.chat` also stores ``reply``, ``calls``,
            ``result`` and ``confirmation``.
        text: What is remembered.
        episode_id: The episode that it comes from.
    """

    id: str
    role: str
    text: str
    episode_id: str
