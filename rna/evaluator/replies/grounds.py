"""Everything that a reply or a write may rest on, read once for each check."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from rna.contracts.claims import Citation
from rna.contracts.evidence import Evidence
from rna.contracts.seams import Request
from rna.evaluator.replies.days import named_days
from rna.evaluator.replies.records import Value, name_of, read_values, spelt_out
from rna.text.english.words import terms, words

INSTRUCTIONS = "instructions"
USER = "user"
_LONGEST_NAME = 8

Subjects = Mapping[str, frozenset[str]]
"""The records that a text names, by the field that identifies them."""


class Grounds:
    """The tools' results, the instructions and the user's words."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.results = request.evidence[::-1]
        """The newest first, failed calls included."""
        self.writes = [item for item in self.results if item.written]
        self.instructions = Evidence(
            id=INSTRUCTIONS, source=INSTRUCTIONS, text=request.instructions
        )
        said = [message.text for message in request.conversation if message.role == "user"]
        if request.question not in said:
            said.append(request.question)
        self._by_kind: dict[str, list[Value]] = {}
        self.user = Evidence(id=USER, source=USER, text="\n\n".join(said))
        roles = [message.role for message in request.conversation]
        latest = max((n for n, role in enumerate(roles) if role == "user"), default=0)
        before = request.conversation[:latest]
        self.earlier_replies = [m.text for m in before if m.role == "assistant" and m.text]
        """What the user has seen. They show what is being talked about, and are no source."""

    @cached_property
    def values(self) -> list[Value]:
        """Those of the results and the instructions."""
        found = [
            value for item in (*self.results, self.instructions) for value in read_values(item)
        ]
        return [value for value in found if _may_be_cited(value)]

    def of_kind(self, kind: str) -> list[Value]:
        """The values that could bear out a detail of this kind."""
        if kind not in self._by_kind:
            kinds = {kind, *{"id": ["code"], "code": ["id"], "number": ["id"]}.get(kind, ())}
            self._by_kind[kind] = [value for value in self.values if value.detail.kind in kinds]
        return self._by_kind[kind]

    @cached_property
    def user_values(self) -> list[Value]:
        days = named_days(self.user.text, self.instructions.text)
        return [*read_values(self.user), *(Value(d, self.user, d.start, d.end) for d in days)]

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        """The terms of the results, of their tools' names and of the instructions."""
        texts = (f"{describe_call(item)} {item.title or ''} {item.text}" for item in self.results)
        return frozenset(terms(" ".join([*texts, self.instructions.text])))

    def subjects(self, *texts: str) -> Subjects:
        named: dict[str, set[str]] = defaultdict(set)
        for text in texts:
            tokens = words(text)
            for start in range(len(tokens)):
                for end in range(start + 1, min(start + _LONGEST_NAME, len(tokens)) + 1):
                    for key, name in self._records_by_name.get(" ".join(tokens[start:end]), ()):
                        named[key].add(name)
        return {key: frozenset(names) for key, names in named.items()}

    @cached_property
    def _records_by_name(self) -> dict[str, set[tuple[str, str]]]:
        """For each way to name a record, the field that identifies it and that field's value."""
        records: dict[str, set[tuple[str, str]]] = defaultdict(set)
        for key, name in {owner for value in self.values for owner in value.owners.items()}:
            # "The lamp" is the Desk Lamp, but a record numbered 2 is not named by every 2.
            short = name.rpartition(" ")[2] if name.replace(" ", "").isalpha() else name
            for each in (name, short):
                if len(each) >= 3:
                    records[each].add((key, name))
        # An id under "orders" is an order's, although its own record has not been read.
        nouns = {key: terms(spelt_out(key))[:1] for key in self.identifying_fields}
        for value in self.values:
            listed = len(value.trail) > 1 and value.trail[-2].shape == "list"
            if listed and value.detail.kind in ("id", "code"):
                noun, name = terms(spelt_out(value.key))[:1], name_of(value.detail.text)
                records[name].update((key, name) for key in nouns if nouns[key] == noun)
        return records

    @cached_property
    def identifying_fields(self) -> list[str]:
        return sorted({key for value in self.values for key in value.owners})


def about(values: Iterable[Value], subjects: Subjects) -> list[Value]:
    """``values`` without those that belong to another record than the ones named."""
    return [
        value
        for value in values
        if all(name in subjects.get(key, (name,)) for key, name in value.owners.items())
    ]


def roughly_about(values: Sequence[Value], subjects: Subjects) -> list[Value]:
    """As `about`, but a record gives way only to one that the same tool returned."""
    named = {
        (value.source.tool, key)
        for value in values
        for key, name in value.owners.items()
        if name in subjects.get(key, ())
    }
    return [
        value
        for value in values
        if all(
            (value.source.tool, key) not in named or name in subjects[key]
            for key, name in value.owners.items()
        )
    ]


def failed(item: Evidence) -> bool:
    """Whether it is a call that did not succeed. A document may have a status of its own."""
    is_a_call = item.source == item.tool and not item.written
    return is_a_call and item.metadata.get("status") in ("failed", "denied", "rejected", "unknown")


def describe_call(item: Evidence) -> str:
    """The tool's name and its plain arguments, in words. It is empty for a document."""
    args = item.metadata.get("args")
    pairs = args.items() if isinstance(args, dict) else ()
    plain = [f"{spelt_out(k)} {v}" for k, v in pairs if not isinstance(v, dict | list)]
    name = spelt_out(item.tool) if item.source == item.tool else ""
    return f"{name} ({', '.join(plain)[:240]})" if name and plain else name


def _may_be_cited(value: Value) -> bool:
    """A model chose a call's arguments, so they count only as far as the tool accepted them.

    A write that succeeded made them true. A lookup shows what was looked for, and that an id
    exists if it brought back a record.
    """
    if value.role != "argument" or value.source.written:
        return True
    kind, text = value.detail.kind, value.source.text
    found = kind == "id" and text.startswith("{") and '"error"' not in text and len(text) > 2
    return not failed(value.source) and (found or kind in ("date", "code"))


def quote(item: Evidence, start: int = 0, end: int = 200) -> Citation:
    text = item.text[start:end]
    return Citation(
        evidence=item.id, quote=text, source=item.source, start=start, end=start + len(text)
    )
