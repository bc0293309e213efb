"""Holds the rows that lists are made from to the records that they are copies of."""

from __future__ import annotations

import contextlib
from collections import OrderedDict
from typing import Literal

from rna.contracts.base import Frozen
from rna.episodes import Episode, Store
from rna.episodes.storage import Summary, plain
from rna.errors import ErasedError, IntegrityError, NotFoundError
from rna.foundation.values import digest, to_json

_MOST_REMEMBERED = 20_000


class Flaw(Frozen):
    """Why an episode cannot simply be trusted.

    `edited`: its row in the list differs from its record. `unsigned`: the record is not signed
    with this server's key. `tampered`: the record fails its hash chain.
    """

    kind: Literal["edited", "unsigned", "tampered"]
    detail: str


def flaw_of(episode: Episode) -> Flaw | None:
    if not episode.record.vouched:
        detail = "It is older than this server's signing key, or was written without that key."
        return Flaw(kind="unsigned", detail=detail)
    if problem := episode.record.row_problem:
        return Flaw(kind="edited", detail=f"{problem.capitalize()}.")
    return None


class RowChecker:
    """Remembers the digests of rows that agreed with their records, so that polling stays cheap."""

    def __init__(self) -> None:
        self._agreed: OrderedDict[str, None] = OrderedDict()

    def check(self, store: Store, row: Summary) -> tuple[Summary, Flaw | None]:
        """The row as the record has it. One whose record cannot be read loses its content."""
        if (key := digest(to_json(row))) in self._agreed:
            return row, None
        try:
            episode = store.get(row.episode_id)
        except (ErasedError, NotFoundError):
            return _without_content(row), None
        except IntegrityError as error:
            return _without_content(row), Flaw(kind="tampered", detail=str(error))
        if (flaw := flaw_of(episode)) is None:
            self._agreed[key] = None
            with contextlib.suppress(KeyError):
                while len(self._agreed) > _MOST_REMEMBERED:
                    self._agreed.popitem(last=False)
            return row, None
        if episode.principal.tenant != row.tenant:  # the caller may be of the wrong tenant
            return _without_content(row), flaw
        result = episode.result
        recorded = {
            "agent": episode.agent.name,
            "status": episode.status,
            "started": episode.events[0].at,
            "ended": result and episode.events[-1].at,
            "principal": episode.principal.id,
            "thread": episode.thread,
            "parent": episode.lineage and episode.lineage.parent,
            "question": plain(episode.question),
            "answer": result and plain(result.answer),
            "usd": result and result.cost.usd,
            "tokens": result and result.cost.tokens,
        }
        return row.model_copy(update=recorded), flaw


def _without_content(row: Summary) -> Summary:
    return row.model_copy(update={"question": None, "answer": None})
