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
from rna.text.english.words import terms
from rna.text.statements import is_json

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
        if key in targets or _is_a_record(key, grounds)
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
    if before is not None:
        asked = {key: value for key, value in _args(write).items() if key in before}
        parts += _changes(before, {**after, **{k: v for k, v in asked.items() if _is_plain(v)}})
    elif isinstance(after, dict):
        plain = [f"The {spelt_out(k)} is {v}." for k, v in after.items() if _is_plain(v)]
        for key, value in after.items():
            parts += _movements(spelt_out(key), value) if isinstance(value, list) else ()
        parts += [*_given(write), *sorted(plain, key=lambda text: "status" not in text)[:4]]
    return " ".join(dict.fromkeys(parts))[:_MOST_CHARS]


def _is_write(item: Evidence) -> bool:
    return item.written or failed(item)


def _args(item: Evidence) -> dict[str, Json]:
    args = item.metadata.get("args")
    return args if isinstance(args, dict) else {}


def _is_a_record(key: str, grounds: Grounds) -> bool:
    """Whether a write's name has the field's noun, as ``create_order`` has for ``order_id``."""
    nouns = set(terms(spelt_out(key))).difference(terms("id number name"))
    return any(not nouns.isdisjoint(terms(spelt_out(write.tool))) for write in grounds.writes)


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
    fields = after if isinstance(after, dict) else {}
    keys = [key for key in fields if spelt_out(key).split()[-1:] in (["id"], ["number"])]
    for item in grounds.results[grounds.results.index(write) + 1 :] if keys else ():
        record: Json = json.loads(item.text) if is_json(item.text) else None
        alike = isinstance(record, dict) and 2 * len(record.keys() & after.keys()) > len(after)
        if alike and all(record.get(key) == after[key] for key in keys):
            return dict(record)
    return None


def _changes(before: dict[str, Json], after: dict[str, Json]) -> Iterator[str]:
    for key, new in after.items():
        old, name = before.get(key), spelt_out(key)
        if old == new:
            continue
        if isinstance(new, list) and isinstance(old, list) and new[: len(old)] == old:
            moved = list(_movements(name, new[len(old) :]))
            yield from moved or [f"More was added to the {name}."]
        elif isinstance(new, dict | list):
            yield f"There are new {name}."
        else:
            was = "" if old is None else f" from {spelt_out(str(old))}"
            yield f"The {name} changed{was} to {spelt_out(str(new))}."
            if isinstance(new, int) and isinstance(old, int):
                yield f"Something was {'added to' if new > old else 'removed from'} the {name}."


def _movements(name: str, entries: Sequence[Json]) -> Iterator[str]:
    """What new entries mean in a list of payments, where a negative amount is money sent back."""
    for entry in entries if re.search(r"pay|transaction|charge|ledger", name) else ():
        if re.search(r": -\d|refund", json.dumps(entry)):
            yield "The amount or the difference was refunded to the original payment method."
        else:
            yield "The amount or the additional cost was charged to the payment method."
