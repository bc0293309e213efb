"""The base model and the field types that the other contracts share."""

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
    """Build ``model`` from a user's values, or raise `InputError` with a one-line explanation."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        problems = problems_of(error)
        for theirs, ours in _PLAINER.items():
            problems = problems.replace(theirs, ours)
        raise InputError(f"{problems}.") from error


class Component(Frozen):
    """How a planner, reasoner, evaluator or policy describes itself in an episode.

    Attributes:
        name: What identifies the implementation, such as ``"rna.ChatReasoner"``.
        version: Raise it with any change to which calls the component makes or what it returns.
        settings: Its configuration as JSON, without secrets. A built-in component is rebuilt from
            this for a replay.
        models: The models that it calls. rna uses these to refuse an evaluator that is the
            reasoner's own model.
    """

    name: str
    version: str = "1"
    settings: dict[str, Json] = Field(default_factory=dict)
    models: tuple[str, ...] = ()
