"""Puts into words what the writes that succeeded did, and finds those that a sentence is about."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence

from rna.contracts.base import Json
from rna.contracts.evidence import Evidence
from rna.evaluator.replies.details import details
from rna.evaluator.replies.grounds import Grounds, Subjects, failed
from rna.evaluator.replies.records import name_of, spelt_out
from rna.models.statements import is_json

_MOST_CHARS = 420
_SHORT = 40


def writes_about(subjects: Subjects, grounds: Grounds) -> list[list[Evidence]]:
    """For each record that is named, the writes on it. With none named, the writes in question.

    An empty group means that nothing was done to one of the records.
    """
    targets = {key for write in grounds.results if _is_write(write) for key in _args(write)}
    named = [
        name
        for key, names in sorted(subjects.items())
        if key in targets or _is_looked_up_by(key, grounds, names)
        for name in sorted(names)
    ]
    if named:
        return [[write for write in grounds.writes if _touches(write, name)] for name in named]
    recent = [item for item in grounds.results if not item.metadata.get("earlier")]
    if any(item.written for item in recent):
        # A tool that was refused in this turn is not vouched for by an older success.
        refused = {item.tool for item in recent if failed(item)}
        return [[w for w in grounds.writes if w in recent or w.tool not in refused]]
    if any(failed(item) for item in recent):
        return [[]]
    asked = [d.text for d in details(grounds.request.question) if d.kind == "id"]
    return [[w for w in grounds.writes if all(_touches(w, name_of(each)) for each in asked)]]


def describe_write(write: Evidence, grounds: Grounds) -> str:
    """What it was, and what it changed in a record that had been read before."""
    parts = [f"We did this successfully: {spelt_out(write.tool)}."]
    if not is_json(write.text):
        return " ".join([*parts, write.text, *_given(write)])[:_MOST_CHARS]
    after = json.loads(write.text)
    before = _earlier_state(write, after, grounds)
    if before is None:
        parts += _given(write)
        if isinstance(after, dict):
            parts += [f"The {spelt_out(k)} is {v}." for k, v in after.items() if _is_plain(v)][:4]
    else:
        parts += _changes(before, after)
    return " ".join(dict.fromkeys(parts))[:_MOST_CHARS]


def _is_write(item: Evidence) -> bool:
    return item.written or failed(item)


def _args(item: Evidence) -> dict[str, Json]:
    args = item.metadata.get("args")
    return args if isinstance(args, dict) else {}


def _is_looked_up_by(key: str, grounds: Grounds, names: frozenset[str]) -> bool:
    """Whether a tool takes this field, or a result is such a record, and not a part of one."""
    return any(
        len(value.trail) == 2 and value.trail[1].key == key and value.owners.get(key) in names
        for value in grounds.values
        if not value.source.written and value.detail.kind != "code" and "user" not in key
    )


def _touches(write: Evidence, name: str) -> bool:
    return f" {name} " in f" {name_of(json.dumps(_args(write)) + ' ' + write.text)} "


def _is_plain(value: Json) -> bool:
    return isinstance(value, str | int | float) and len(str(value)) <= _SHORT and not _is_id(value)


def _is_id(value: Json) -> bool:
    return isinstance(value, str) and any(d.kind in ("id", "date") for d in details(value))


def _given(write: Evidence) -> list[str]:
    args = _args(write)
    plain = [f"{spelt_out(k)} {spelt_out(str(v))}" for k, v in args.items() if _is_plain(v)]
    others = [spelt_out(key) for key, value in args.items() if isinstance(value, dict | list)]
    return [f"It was done with {', '.join([*others, *plain])}."] if plain or others else []


def _earlier_state(write: Evidence, after: Json, grounds: Grounds) -> dict[str, Json] | None:
    """The latest result before the write that is the same record."""
    keys = [k for k, v in _args(write).items() if isinstance(after, dict) and after.get(k) == v]
    keys = [key for key in keys if _is_id(after[key]) or key.endswith("id")]
    for item in grounds.results[grounds.results.index(write) + 1 :] if keys else ():
        record = json.loads(item.text) if is_json(item.text) else None
        if isinstance(record, dict) and all(record.get(key) == after[key] for key in keys):
            if 2 * len(record.keys() & after.keys()) > len(after):
                return record
    return None


def _changes(before: dict[str, Json], after: dict[str, Json]) -> Iterator[str]:
    for key, new in after.items():
        old, name = before.get(key), spelt_out(key)
        if old == new:
            continue
        if isinstance(new, list) and isinstance(old, list) and new[: len(old)] == old:
            yield from _additions(name, new[len(old) :])
        elif isinstance(new, dict | list):
            yield f"The {name} changed."
        else:
            was = "" if old is None else f" from {spelt_out(str(old))}"
            yield f"The {name} changed{was} to {spelt_out(str(new))}."


def _additions(name: str, entries: Sequence[Json]) -> Iterator[str]:
    for entry in entries:
        fields = entry if isinstance(entry, dict) else {"": entry}
        said = [f"{spelt_out(key)} {value}" for key, value in fields.items() if _is_plain(value)]
        yield f"Added to the {name}: {', '.join(said) or 'an entry'}."
        # In a ledger, a negative amount is money that went back.
        if re.search(r"pay|transaction|charge|ledger", name):
            back = re.search(r" -\d|refund", " ".join(said))
            yield "The money was refunded." if back else "The payment was charged."
