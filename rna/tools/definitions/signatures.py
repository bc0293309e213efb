"""A function's parameters: their schema, and the JSON that gives a call's arguments back exactly.

A rule sees typed arguments, and the tool gets them from the record, perhaps days later. So what is
recorded must validate to the very values that were ruled on.
"""

from __future__ import annotations

import contextlib
import dataclasses
import math
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Annotated, Any, NamedTuple

import pydantic

from rna.contracts.base import Json
from rna.contracts.tool import ArgumentError
from rna.foundation.values import Unrecordable, to_json

_PREFIX = "p_"
_CONFIG = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False)
_SCALARS = (str, int, float, bool, type(None))
_UNSTEADY = "its validator gives another value each time; do that work inside the tool"


class FinalArguments(NamedTuple):
    typed: dict[str, Any]
    recorded: dict[str, Json]
    meant: Mapping[str, object]
    """Without what a ``default_factory`` made, which would make every request a new one."""
    unstated: Mapping[str, Json] = MappingProxyType({})
    """The defaults inside models, by path, which ``recorded`` does not show."""


class Signature:
    """``parameters`` gives each name its annotation and its default, or ``...``."""

    def __init__(self, parameters: Mapping[str, tuple[Any, Any]]) -> None:
        # Under an alias, a parameter may be called json, schema or anything else of pydantic's.
        fields: dict[str, Any] = {
            _PREFIX + name: (Annotated[annotation, pydantic.Field(alias=name)], default)
            for name, (annotation, default) in parameters.items()
        }
        self._model = pydantic.create_model("Arguments", __config__=_CONFIG, **fields)
        self._factories = {
            key.removeprefix(_PREFIX): field.default_factory
            for key, field in self._model.model_fields.items()
        }
        self.schema: Json = _tidied(self._model.model_json_schema())

    def validate(self, args: Mapping[str, Json]) -> dict[str, Any]:
        try:
            parsed = self._model.model_validate(to_json(args))  # a copy, which code may change
        except pydantic.ValidationError as error:
            raise _argument_error(error) from error
        return {key.removeprefix(_PREFIX): value for key, value in parsed}

    def settle(self, args: Mapping[str, Json]) -> FinalArguments:
        """An argument is recorded in its type's own form if that gives it back, else as given."""
        typed = self.validate(args)
        kept = {
            name: value
            for name, value in typed.items()
            if name in args or not _made(self._factories[name], value)
        }
        meant = _parts(kept, args, defaults=True)
        # A model's unset fields stay unset, or an update of one field would overwrite them all.
        stated = _parts(kept, args, defaults=False)
        recorded = {}
        for name, value in stated.items():
            with contextlib.suppress(Unrecordable):
                recorded[name] = to_json(value)
        if recorded != args:
            while lost := self._lost(stated, recorded):
                if recorded == args:
                    raise ArgumentError(dict.fromkeys(lost, _UNSTEADY))
                mended = {name: item for name, item in recorded.items() if name not in lost}
                mended |= {name: args[name] for name in lost if name in args}
                recorded = dict(args) if mended == recorded else mended
        return FinalArguments(typed, recorded, meant, dict(_unstated(kept, args)))

    def _lost(self, stated: Mapping[str, object], recorded: Mapping[str, Json]) -> list[str]:
        try:
            again = _parts(self.validate(recorded), recorded, defaults=False)
        except ArgumentError as error:
            return list(error.problems)
        except Exception:  # a validator that is written for its input, and not for its output
            return list(stated)
        return [name for name, value in stated.items() if again[name] != value]


def _unstated(value: Any, given: Json, path: str = "") -> Iterator[tuple[str, Json]]:
    """Without a field that its model hides."""
    inner = (
        dict(enumerate(given))
        if isinstance(given, list)
        else given
        if isinstance(given, Mapping)
        else {}
    )
    if _has_fields(value):
        for name, item, stated, factory in _fields(value, given):
            if stated:
                yield from _unstated(item, inner.get(name), f"{path}{name}.")
            elif item not in (None, [], {}) and not (_made(factory, item) or _hides(value, name)):
                with contextlib.suppress(Unrecordable):
                    yield f"{path}{name}", to_json(item)
    elif isinstance(value, Mapping | list | tuple):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _unstated(item, inner.get(key), f"{path}{key}.")


def _hides(holder: Any, name: str) -> bool:
    declared = getattr(type(holder), "model_fields", None) or holder.__dataclass_fields__
    return bool(getattr(declared[name], "exclude", False)) or not declared[name].repr


def _made(factory: object, value: object) -> bool:
    """Whether a default may be another each time, as an id or the time is and a list is not."""
    return callable(factory) and not (isinstance(value, list | dict | set) or _has_fields(value))


def _has_fields(value: object) -> bool:
    return isinstance(value, pydantic.BaseModel) or dataclasses.is_dataclass(value)


def _parts(value: Any, given: Json, *, defaults: bool) -> Any:
    """``value`` with its models as mappings, of the fields that were given and perhaps the rest."""
    if type(value) in _SCALARS:
        return value
    inner = given if isinstance(given, Mapping) else {}
    if _has_fields(value):
        value = {
            name: item
            for name, item, stated, factory in _fields(value, given)
            if stated or (defaults and not _made(factory, item))
        }
    if isinstance(value, Mapping):
        return {key: _parts(item, inner.get(key), defaults=defaults) for key, item in value.items()}
    if isinstance(value, list | tuple):
        paired = isinstance(given, list) and len(given) == len(value)
        return [
            _parts(item, given[n] if paired else None, defaults=defaults)
            for n, item in enumerate(value)
        ]
    return value


def _fields(value: Any, given: Json) -> Iterator[tuple[str, object, bool, object]]:
    """Each field's name and value, whether it was given, and its ``default_factory``."""
    if isinstance(value, pydantic.BaseModel):
        declared = type(value).model_fields
        for name, item in value:
            factory = declared[name].default_factory if name in declared else None
            yield name, item, name in value.model_fields_set, factory
    else:
        for field in dataclasses.fields(value):
            stated = not isinstance(given, Mapping) or field.name in given
            yield field.name, getattr(value, field.name), stated, field.default_factory


def _argument_error(error: pydantic.ValidationError) -> ArgumentError:
    problems: dict[str, str] = {}
    for item in error.errors():
        name, *inner = map(str, item["loc"] or ("arguments",))
        problems.setdefault(name, f"{'.'.join(inner)} {item['msg']}".strip())
    return ArgumentError(problems)


def _tidied(schema: Json) -> Json:
    """Without titles, which repeat the names in every prompt, or a bound or default of infinity."""
    if isinstance(schema, dict):
        return {
            key: item
            if key in ("default", "const", "examples") and "type" in schema
            else _tidied(item)
            for key, item in schema.items()
            if not (key == "title" and isinstance(item, str))
            and not (isinstance(item, float) and not math.isfinite(item))
        }
    return list(map(_tidied, schema)) if isinstance(schema, list) else schema
