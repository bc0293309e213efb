"""A sheet's filled cells."""

from __future__ import annotations

import bisect
from dataclasses import dataclass, field

from rna.knowledge.readers.tables.cells import Marked, is_strong
from rna.knowledge.readers.tables.regions import SparseRow

_WIDEST_MERGE = 100


@dataclass
class Sheet:
    """Rows count from 1 and columns from 0. A merge is its top, left, bottom and right."""

    name: str
    rows: dict[int, dict[int, str]] = field(default_factory=dict)
    merges: list[tuple[int, int, int, int]] = field(default_factory=list)
    uncalculated: int = 0
    """How many formulas were saved without their values."""

    def put(self, row: int, column: int, text: str, *, bold: bool = False) -> None:
        if text:
            self.rows.setdefault(row, {})[column] = Marked(text, strong=True) if bold else text

    def merged_rows(self) -> list[SparseRow]:
        """Return the rows, with a merged cell repeated wherever another cell needs it."""
        numbers = sorted(self.rows)
        for top, left, bottom, right in self.merges:
            if not (text := self.rows.get(top, {}).get(left)):
                continue
            for number in numbers[
                bisect.bisect_left(numbers, top) : bisect.bisect(numbers, bottom)
            ]:
                for column in range(left, min(right + 1, left + _WIDEST_MERGE)):
                    self.rows[number][column] = Marked(
                        text, across=column > left, down=number > top, strong=is_strong(text)
                    )
        return [(number, self.rows[number]) for number in numbers]
