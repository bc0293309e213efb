"""The metadata and encoding that each file is read with. A tenant never lapses by accident."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

from rna.contracts.base import Json
from rna.knowledge import origins
from rna.knowledge.catalog import Catalog, Visit
from rna.knowledge.origins import Origin, is_gone

Options: TypeAlias = dict[str, Json]


def over(earlier: Options, later: Options) -> Options:
    """Later metadata replaces earlier, except that a tenant stays until another is named."""
    merged = earlier | later
    if "tenant" in earlier.get("metadata", {}):
        merged["metadata"] = {"tenant": earlier["metadata"]["tenant"]} | merged["metadata"]
    return merged


class Inheritance:
    """Options pass from folders and globs to new files, and follow a file to its new name.

    ``given`` are this run's, and ``gone`` the files that it no longer finds.
    """

    def __init__(self, catalog: Catalog, given: Options, gone: Iterable[str]) -> None:
        self._catalog, self._given = catalog, given
        self._places: dict[str, Options] = json.loads(catalog.setting("folders") or "{}")
        self._scope = functools.cache(origins.scope)
        visits = (visit for visit in map(catalog.visit, gone) if visit and visit.options)
        self._gone = {_content(visit.stamp): visit for visit in visits if visit.stamp}

    def remember(self, locations: Sequence[str], files: Iterable[Origin]) -> None:
        """Note what holds for folders, before any file is read: a new one may be met first."""
        before = dict(self._places)
        for origin in files if self._places else ():
            if not self._catalog.visit(origin.key) and (earlier := self._earlier(origin)):
                self._follow(earlier, origin)
        for location in locations if self._given else ():
            path = os.path.abspath(os.path.expanduser(location))
            if not (origins.is_url(location) or os.path.isfile(path)):
                inner = [place for place in self._places if self._covers(path, self._scope(place))]
                for place in {path, *inner}:
                    self._places[place] = over(self._places.get(place, {}), self._given)
        if self._places != before:
            self._catalog.set("folders", json.dumps(self._places))

    def of(self, origin: Origin, before: Visit | None) -> Options:
        if before is not None:
            return over(before.options, self._given)
        earlier = self._earlier(origin)
        above = [place for place in self._places if self._covers(place, origin.key)]
        above.sort(key=lambda place: (len(self._scope(place)), len(place)))
        layers = [*(self._places[place] for place in above), self._given]
        return functools.reduce(over, layers, earlier.options if earlier else {})

    def moved(self, origin: Origin) -> list[str]:
        """Where a new file was before its project moved. A deleted namesake leaves its folder."""
        named = self._catalog.origins_named(origin.name)
        return [key for key in named if is_gone(os.path.dirname(key))]

    def _earlier(self, origin: Origin) -> Visit | None:
        """What a new file was before it was renamed, or before its project was moved or copied."""
        content = _content(origin.stamp())
        for visit in map(self._catalog.visit, self._catalog.origins_named(origin.name)):
            same = visit and content and _content(visit.stamp) == content
            if visit and (same or is_gone(os.path.dirname(visit.origin))):
                return visit
        return self._gone.get(content)

    def _follow(self, earlier: Visit, origin: Origin) -> None:
        """Give a folder's options to what is plainly that folder in another place."""
        for place in [each for each in self._places if self._covers(each, earlier.origin)]:
            top = self._scope(place)
            now = origin.key.removesuffix(earlier.origin.removeprefix(top))
            whole = now != origin.key and (earlier.name == origin.name or is_gone(top))
            if whole and not any(self._catalog.origins(os.path.join(now, ""))):
                pattern = place.removeprefix(top) if place.startswith(top) else ""
                self._places.setdefault(now + pattern, self._places[place])

    def _covers(self, place: str, key: str) -> bool:
        if not os.path.join(key, "").startswith(os.path.join(self._scope(place), "")):
            return False
        return any(origins.covers(place, str(each)) for each in (key, *Path(key).parents))


def _content(stamp: str) -> tuple[str, ...]:
    """A file's size and time of writing, which a new name or a faithful copy leaves as they are."""
    return tuple(stamp.split(":")[-3:-1])
