"""A chat model's reply as it was recorded, and strict parsing of it."""

from __future__ import annotations

import contextlib
import itertools
import json
import re
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from rna.contracts.base import Frozen, Json, problems_of
from rna.contracts.conversation import RequestedCall
from rna.foundation.values import Unrecordable, to_json

Shape = TypeVar("Shape", bound=BaseModel)

_THINKING = re.compile(
    # Some chat templates write the opening tag themselves.
    r"\A\s*<(think|thinking)>.*?</\1>|\A(?!\s*[{`]).*?^</think>[ \t]*$",
    re.DOTALL | re.MULTILINE,
)
_DECODER = json.JSONDecoder(strict=False)
_OBJECT = re.compile(r'\{\s*"')
_MOST_LATER_OBJECTS = 20


class BadReply(ValueError):
    """The reply is not what was asked for. The message can be shown to the model."""


class Reply(Frozen):
    """A chat model's reply, as it was recorded.

    Attributes:
        text: What the model wrote.
        model: The model that responded, which an alias can make another than was asked for.
        truncated: Whether the provider stopped the reply before its end.
        usage: The tokens that were read and written.
        price: The rates at which it was charged, if they are known.
        calls: The tools that it asks for.
        native: The provider's own form of a reply with tool calls, if it has thinking blocks.
    """

    text: str
    model: str
    truncated: bool = False
    usage: Json = None
    price: str | None = None
    calls: tuple[RequestedCall, ...] = ()
    native: dict[str, Json] | None = None

    def parse(self, shape: type[Shape]) -> Shape:
        """Return the JSON object in the reply, which prose or a code fence may surround.

        Nothing is repaired, since a cut-off amount would then pass for a whole one.

        Args:
            shape: The pydantic model that the object must fit.

        Raises:
            BadReply: If there is no such object. Its message can be shown to the model.
        """
        if self.truncated:
            raise BadReply("the reply was cut off at the model's output limit")
        text = without_thinking(self.text)
        fence = text.find("```json")
        start = text.find("{", fence if 0 <= fence < text.find('{"') else 0)
        if start < 0:
            raise BadReply("the reply holds no JSON object")
        try:
            found, end = _DECODER.raw_decode(text, start)
            parsed = shape.model_validate(to_json(found))
        except ValidationError as error:
            raise BadReply(f"the reply has the wrong shape: {problems_of(error)}") from error
        except (ValueError, RecursionError, Unrecordable) as error:
            raise BadReply(f"the reply is not valid JSON: {error}") from error
        if _is_corrected(found, text[end:]):
            raise BadReply("the reply holds two different answers; give only the one that stands")
        return parsed


def without_thinking(text: str) -> str:
    """``text`` without the reasoning that some models write in tags before their reply."""
    return _THINKING.sub("", text)


def _is_corrected(first: dict[str, Json], rest: str) -> bool:
    """Whether a later object gives one of the first's fields another value."""
    for opening in itertools.islice(_OBJECT.finditer(rest), _MOST_LATER_OBJECTS):
        with contextlib.suppress(ValueError, RecursionError):
            later, _ = _DECODER.raw_decode(rest, opening.start())
            if any(first[key] != later[key] for key in first.keys() & later.keys()):
                return True
    return False
