"""Question files. Every line is checked before anything is spent."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from typing import Any

from pydantic import Field

from rna.contracts.base import Frozen, Json
from rna.contracts.evidence import Passage
from rna.errors import InputError
from rna.evals.conversations import ExpectedCall, History, history_in, read_calls
from rna.foundation.values import digest, to_json

_LISTS = ("answers", "tools", "subquestions")
_OTHER_NAMES = {
    "answers": (
        *("expected", "expected_answer", "expected_answers", "ground_truth", "ground_truths"),
        # Last, since beside any of those it is what some system said, as in Ragas's files.
        *("reference", "reference_answer", "answer"),
    ),
    "subquestions": ("sub_questions",),
    "tools": ("expected_tools",),
    "calls": ("expected_calls",),
}


class Case(Frozen):
    """A question and what is known about its right answer. A field that is None is not scored.

    Attributes:
        id: Names the case in a run. Each case in a set needs its own.
        question: What the agent is asked.
        answers: Any of these is right. An empty tuple means that the question should go unanswered.
        relevant: The sources that retrieval should find, with their grades.
        tools: The names of the tools that the plan should use.
        subquestions: The parts that the plan should split the question into.
        passages: What the reasoner is given when it is scored alone.
        history: The messages before the question, in OpenAI's form. They make the case a chat turn.
        calls: The calls that the turn should ask for, writes included. Empty means none at all.
    """

    id: str
    question: str
    answers: tuple[str, ...] | None = None
    relevant: dict[str, float] = Field(default_factory=dict)
    tools: tuple[str, ...] | None = None
    subquestions: tuple[str, ...] | None = None
    passages: tuple[Passage, ...] | None = None
    history: History | None = None
    calls: tuple[ExpectedCall, ...] | None = None

    @property
    def is_turn(self) -> bool:
        """Whether it is put to the agent as ``chat`` would put it, and not as ``run`` would."""
        return self.history is not None or self.calls is not None

    @property
    def key(self) -> str:
        """Changes when the case is edited, so that an old result is not taken for it."""
        return digest(to_json(self))[:16]


def read_cases(path: str | os.PathLike[str]) -> list[Case]:
    """Read a file of questions, and check every line of it.

    Args:
        path: A JSON Lines, JSON, CSV or TSV file. In a cell, a list is JSON or has ``|`` between
            its items.

    Raises:
        InputError: A line is malformed. The message names the line and the field.
    """
    from rna.knowledge.readers import read_rows
    from rna.runtime import require_question

    cases: dict[str, Case] = {}
    rows = read_rows(path, ["question"])
    for row in rows:
        fields = {k.replace(" ", "_").replace("-", "_"): v for k, v in row.fields.items()}
        readers: dict[str, Callable[[Json], Any]] = {
            "id": lambda given, row=row: _text(row.id),  # type: ignore[misc]
            "question": lambda given: require_question(_text(given)),
            **dict.fromkeys(_LISTS, _texts),
            "relevant": _grades,
            "passages": _passages,
            "history": lambda given, fields=fields: history_in(fields),  # type: ignore[misc]
            "calls": read_calls,
        }
        found = {}
        for name, read in readers.items():
            key = next((k for k in (name, *_OTHER_NAMES.get(name, ())) if k in fields), name)
            try:
                found[name] = read(fields.get(key))
            except ValueError as error:
                raise InputError(f"{row.where}, field {key!r}: {error}") from error
        case = Case(**found)
        if cases.setdefault(case.id, case) is not case:
            raise InputError(f"{row.where}, field 'id': {case.id!r} is taken. Give each its own.")
    return list(cases.values())


def _text(value: Json) -> str:
    from rna.knowledge.readers import clean

    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, str | int | float):
        raise ValueError("It must be text, or where several are allowed a list of texts.")
    return clean(str(value)).replace("\xa0", " ").strip()


def _listed(value: Json) -> Json:
    """An empty cell says nothing, where ``[]`` says that there are none."""
    if isinstance(value, str) and value.strip()[:1] in ("[", "{"):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            raise ValueError('It is not valid JSON. Write it as ["one", "two"].') from None
    return None if value is None or (isinstance(value, str) and not value.strip()) else value


def _texts(value: Json) -> tuple[str, ...] | None:
    if (value := _listed(value)) is None:
        return None
    items = value.split("|") if isinstance(value, str) else value
    return tuple(filter(None, map(_text, items if isinstance(items, list) else [items])))


def _grades(value: Json) -> dict[str, float]:
    if not isinstance(graded := _listed(value), dict):
        return dict.fromkeys(_texts(value) or (), 1)
    if not all(isinstance(grade, int | float) for grade in graded.values()):
        raise ValueError('A grade must be a number. Write it as {"source": 2}.')
    return {source: grade for source, grade in graded.items() if grade > 0}


def _passages(value: Json) -> tuple[Passage, ...] | None:
    if (value := _listed(value)) is None:
        return None
    found = []
    for number, item in enumerate(value if isinstance(value, list) else [value], 1):
        about = item if isinstance(item, dict) else {"text": item}
        if "text" not in about:
            raise ValueError(f"Passage {number} has no 'text'. Add it.")
        source, title = _text(about.get("source") or f"passage {number}"), about.get("title")
        found.append(
            Passage(source=source, text=_text(about["text"]), title=title and _text(title))
        )
    return tuple(found)
