"""What every contract is made of."""

from __future__ import annotations

from decimal import Decimal
from typing import Annotated, Any, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, ValidationError

from rna.errors import InputError

Json: TypeAlias = Any
"""A value that has been through the JSON round trip."""

Money = Annotated[
    Decimal,
    Field(ge=0, allow_inf_nan=False),
    PlainSerializer(lambda amount: format(amount.normalize(), "f"), when_used="json"),
]

Scopes = Annotated[frozenset[str], PlainSerializer(sorted, return_type=list[str])]

Score = Annotated[float, Field(ge=0, le=1)]


class Frozen(BaseModel):
    """An immutable model that refuses fields it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


Model = TypeVar("Model", bound=BaseModel)


def problems_of(error: ValidationError) -> str:
    """A validation error as one line, without the values, which may be private."""
    return "; ".join(
        f"{'.'.join(map(str, item['loc']))}: {item['msg']}".removeprefix(": ").replace(
            "Value error, ", ""
        )
        for item in error.errors()[:8]
    )


_PLAINER = {
    "Extra inputs are not permitted": "there is no such option",
    "Input should be a valid frozenset": "give a set of names, such as {'orders:read'}",
}


def checked(model: type[Model], /, **fields: object) -> Model:
    """Build ``model`` from what a user gave, with one line for what is wrong."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        problems = problems_of(error)
        for theirs, ours in _PLAINER.items():
            problems = problems.replace(theirs, ours)
        raise InputError(f"{problems}.") from error


class Component(Frozen):
    """How a seam describes itself in an episode.

    ``version`` rises with any change to which calls the seam makes or what it returns.
    ``settings`` is JSON, holds no secret, and is enough to rebuild a built-in seam for replay.
    """

    name: str
    version: str = "1"
    settings: dict[str, Json] = Field(default_factory=dict)
    models: tuple[str, ...] = ()
