"""A chat model's reply as it was recorded, and strict parsing of it."""

from __future__ import annotations

import json
import re
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from rna.contracts.base import Frozen, Json, problems_of
from rna.episodes.values import Unrecordable, to_json

Shape = TypeVar("Shape", bound=BaseModel)

_THINKING = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)


class BadReply(ValueError):
    """The reply is not what was asked for. The message can be shown to the model."""


class Reply(Frozen):
    """``model`` is the one that responded. ``price`` holds the rates that it was charged at."""

    text: str
    model: str
    truncated: bool = False
    usage: Json = None
    price: str | None = None

    def parse(self, shape: type[Shape]) -> Shape:
        """The JSON object in the reply, which prose or a code fence may surround.

        Nothing is repaired: a cut-off amount would otherwise pass for a whole one.
        """
        if self.truncated:
            raise BadReply("the reply was cut off at the model's output limit")
        text = _THINKING.sub("", self.text)
        fence = text.find("```json")
        start = text.find("{", fence if 0 <= fence < text.find('{"') else 0)
        if start < 0:
            raise BadReply("the reply holds no JSON object")
        try:
            found, _ = json.JSONDecoder(strict=False).raw_decode(text, start)
            return shape.model_validate(to_json(found))
        except ValidationError as error:
            raise BadReply(f"the reply has the wrong shape: {problems_of(error)}") from error
        except (ValueError, RecursionError, Unrecordable) as error:
            raise BadReply(f"the reply is not valid JSON: {error}") from error
