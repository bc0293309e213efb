"""What makes a row of a question file a turn: the messages before it, and the calls it expects."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence

from rna.contracts.base import Frozen, Json
from rna.contracts.plan import Step
from rna.contracts.tool import ToolSpec
from rna.errors import InputError
from rna.memory import read_messages

History = tuple[dict[str, Json], ...]
_MESSAGES = '[{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]'
_CALLS = '[{"name": "refund", "args": {"order": "W-1"}}]'


class ExpectedCall(Frozen):
    """A call that a turn should ask for. When ``args`` is None, any arguments will do."""

    name: str
    args: dict[str, Json] | None = None


def with_question(history: History, question: str) -> list[Json]:
    """The messages of the turn. A history may already end with its question."""
    asked = {"role": "user", "content": question}
    return [*history] if history[-1:] == (asked,) else [*history, asked]


def history_in(fields: Mapping[str, Json]) -> History | None:
    """A row's ``history`` or ``chat_history``, or None when it has neither."""
    found = [_objects(fields.get(name), name, _MESSAGES) for name in ("history", "chat_history")]
    if all(found):
        raise InputError("It has both 'history' and 'chat_history'. Keep one.")
    history = found[0] or (found[0] if found[1] is None else found[1])
    if history is not None:
        read_messages(with_question(history, "?"))
    return history


def read_calls(value: Json) -> tuple[ExpectedCall, ...] | None:
    """In rna's and LangChain's form, or OpenAI's."""
    listed = _objects(value, "calls", _CALLS)
    return None if listed is None else tuple(map(_call, listed))


def _call(given: dict[str, Json]) -> ExpectedCall:
    given = given["function"] if isinstance(given.get("function"), dict) else given
    name = given.get("name", given.get("tool"))
    args = _parsed(given.get("args", given.get("arguments")))
    unknown = given.keys() - {"name", "tool", "args", "arguments", "id", "type"}
    if unknown or not isinstance(name, str) or not isinstance(args, dict | None):
        raise InputError(f"A call has a 'name', and an object of 'args'. Write them as {_CALLS}.")
    return ExpectedCall(name=name, args=args)


def _objects(value: Json, name: str, example: str) -> tuple[dict[str, Json], ...] | None:
    if value is None or (isinstance(value, str) and not value.strip()):
        return None
    listed = _parsed(value)
    if not isinstance(listed, list) or not all(isinstance(each, dict) for each in listed):
        raise InputError(f"{name!r} must be a JSON list of objects. Write it as {example}.")
    return tuple(listed)


def _parsed(value: Json) -> Json:
    """A table's cell holds JSON as text."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def call_scores(
    expected: Sequence[ExpectedCall], planned: Sequence[Step], tools: Sequence[ToolSpec]
) -> dict[str, float]:
    """Order does not count, and neither does asking again for a call that was refused."""
    schemas = {spec.name: spec.parameters.get("properties", {}) for spec in tools}

    def whole(name: str, args: Mapping[str, Json]) -> tuple[str, dict[str, Json]]:
        known = schemas.get(name, {}).items()
        defaults = {k: v["default"] for k, v in known if isinstance(v, dict) and "default" in v}
        return name, {**defaults, **args}

    made: list[tuple[str, dict[str, Json]]] = []
    for step in planned:
        if (call := whole(step.tool, step.args)) not in made:
            made.append(call)
    exact = [whole(each.name, each.args) for each in expected if each.args is not None]
    spare = [name for name, args in made if (name, args) not in exact]
    found = sum(each in made for each in exact)
    for each in expected:
        if each.args is None and each.name in spare:
            spare.remove(each.name)
            found += 1
    return {
        "calls": found == len(expected) and not spare,
        "call_recall": found / len(expected) if expected else 1,
        "call_precision": 1 - len(spare) / len(made) if made else float(not expected),
    }
