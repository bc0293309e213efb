"""Stores each long text once per episode.

A text stands in full where it first occurs, and after that as ``{"$t": n}``: the n-th long text
of the episode, in reading order. So the table needs no storage, and is rebuilt by reading.
"""

from __future__ import annotations

from rna.contracts.base import Json

LONG = 48
_REFERENCE, _ESCAPE = "$t", "$e"
_SCALARS = frozenset((int, float, bool, type(None)))


class Texts:
    def __init__(self) -> None:
        self._texts: list[str] = []
        self._numbers: dict[str, int] = {}

    def _learn(self, text: str) -> str:
        self._numbers[text] = len(self._texts)
        self._texts.append(text)
        return text

    def pack(self, value: Json) -> Json:
        if isinstance(value, str):
            if len(value) < LONG:
                return value
            number = self._numbers.get(value)
            return self._learn(value) if number is None else {_REFERENCE: number}
        if type(value) is dict:
            if len(value) == 1 and (_REFERENCE in value or _ESCAPE in value):
                ((key, item),) = value.items()
                return {_ESCAPE: [key, self.pack(item)]}
            packed = {}
            for key, item in value.items():
                short = len(item) < LONG if type(item) is str else type(item) in _SCALARS
                packed[key] = item if short else self.pack(item)
            return packed
        if isinstance(value, list):
            return [self.pack(item) for item in value]
        return value

    def unpack(self, value: Json) -> Json:
        if isinstance(value, str):
            return value if len(value) < LONG else self._learn(value)
        if isinstance(value, dict):
            if len(value) == 1:
                if _REFERENCE in value:
                    return self._texts[value[_REFERENCE]]
                if _ESCAPE in value:
                    key, item = value[_ESCAPE]
                    return {key: self.unpack(item)}
            return {key: self.unpack(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.unpack(item) for item in value]
        return value
