"""The rules by which a team lets one source overrule another."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC
from fnmatch import fnmatchcase

from rna.contracts.base import Frozen
from rna.contracts.claims import Conflict, Side
from rna.contracts.evidence import Evidence


class Precedence(Frozen):
    """Authority is tried first, then recency. With neither, every conflict goes to a person."""

    authority: tuple[str, ...] = ()
    """Patterns for sources, such as ``policies/*``, the highest authority first."""
    recency: bool = False
    """The newest source wins, provided that every side has a date."""

    def settle(self, sides: Sequence[Side], evidence: Sequence[Evidence]) -> Conflict:
        by_id = {item.id: item for item in evidence}
        sources = [[by_id[c.evidence] for c in side.citations] for side in sides]
        leaders = list(range(len(sides)))
        for rule, enabled, standing in (
            ("authority", bool(self.authority), self._authority),
            ("recency", self.recency, _newest),
        ):
            ranks = [standing(sources[index]) for index in leaders]
            known = [rank for rank in ranks if rank is not None]
            if enabled and len(known) == len(ranks):
                leaders = [i for i, rank in zip(leaders, known, strict=True) if rank == max(known)]
                if len(leaders) == 1:
                    winner = sides[leaders[0]]
                    others = (side for side in sides if side is not winner)
                    return Conflict(sides=(winner, *others), settled_by=rule)
        return Conflict(sides=tuple(sides))

    def _authority(self, sources: Sequence[Evidence]) -> float | None:
        for rank, pattern in enumerate(self.authority):
            # A source is often a longer path than the one that a team thinks of.
            if any(fnmatchcase(s.source, p) for s in sources for p in (pattern, f"*/{pattern}")):
                return -rank
        return -len(self.authority)


def _newest(sources: Sequence[Evidence]) -> float | None:
    times = [item.timestamp for item in sources if item.timestamp]
    return max((t.replace(tzinfo=t.tzinfo or UTC).timestamp() for t in times), default=None)
