"""Tracks the metadata and encoding of each file, so that none loses its tenant by accident."""

from __future__ import annotations

import functools
import glob
import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

from rna.contracts.base import Json
from rna.knowledge import origins
from rna.knowledge.index.catalog import Catalog, Visit
from rna.knowledge.origins import Origin, is_gone

Options: TypeAlias = dict[str, Json]

WITHHELD = (
    "it may be a tenant's file under a new name, so nobody is shown it. Index it again with its "
    "tenant (--meta tenant=NAME), or with none to share it (--meta tenant=)."
)
_NOBODY: Json = []
"""A tenant that is named, and that no principal has."""


def over(earlier: Options, later: Options) -> Options:
    """Later metadata replaces earlier, except that a tenant stays until another is named."""
    merged = earlier | later
    if "tenant" in earlier.get("metadata", {}):
        merged["metadata"] = {"tenant": earlier["metadata"]["tenant"]} | merged["metadata"]
    return merged


def is_withheld(options: Options) -> bool:
    return bool(_tenant(options) == _NOBODY)


class Inheritance:
    """Options pass from folders and globs to new files, and follow a file to its new name.

    ``given`` are this run's, and ``gone`` the files that it no longer finds.
    """

    def __init__(self, catalog: Catalog, given: Options, gone: Iterable[str]) -> None:
        self._catalog, self._given = catalog, given
        self._places: dict[str, Options] = json.loads(catalog.setting("folders") or "{}")
        self._scope = functools.cache(origins.scope)
        self._resolved = functools.cache(_resolved)
        lost = (os.path.join(top, "") for top in map(self._scope, self._places) if is_gone(top))
        keys = {*gone, *(key for top in lost for key in catalog.origins(top))}
        self._gone: dict[tuple[str, ...], list[Visit]] = {}
        for visit in map(catalog.visit, sorted(keys)):
            if visit and visit.stamp and visit.options:
                self._gone.setdefault(_content(visit.stamp), []).append(visit)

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
                # A link may be pointed elsewhere later, and its options hold for both targets.
                for place in {path, self._resolved(path), *inner}:
                    self._places[place] = over(self._places.get(place, {}), self._given)
        if self._places != before:
            self._catalog.set("folders", json.dumps(self._places))

    def of(self, origin: Origin, before: Visit | None) -> Options:
        if before is not None:
            return over(before.options, self._given)
        options = self._at(origin.key)
        if earlier := self._earlier(origin):
            stays = _tenant(options) == _tenant(self._at(earlier.origin))
            options = over(options, earlier.options) if stays else over(earlier.options, options)
        elif "tenant" not in options.get("metadata", {}):
            alike = [*self._namesakes(origin), *self._gone.get(_content(origin.stamp()), ())]
            if any(_tenant(visit.options) is not None for visit in alike):
                options = over({"metadata": {"tenant": _NOBODY}}, options)
        return over(options, self._given)

    def _at(self, key: str) -> Options:
        above = [place for place in self._places if self._covers(place, key)]
        above.sort(key=lambda at: (len(self._scope(at)), at == self._resolved(at), len(at)))
        return functools.reduce(over, (self._places[place] for place in above), {})

    def _namesakes(self, origin: Origin) -> list[Visit]:
        return list(
            filter(None, map(self._catalog.visit, self._catalog.origins_named(origin.name)))
        )

    def _earlier(self, origin: Origin) -> Visit | None:
        """The indexed file that this one was renamed, moved or copied from, if that is certain."""
        content, name = _content(origin.stamp()), os.path.basename(origin.key)
        named = [each for each in self._namesakes(origin) if _content(each.stamp) == content]
        gone = self._gone.get(content, [])
        for found in (
            named,
            [each for each in gone if os.path.basename(each.origin) == name],
            gone,
        ):
            if found and content:
                return found[0] if all(each.options == found[0].options for each in found) else None
        return None

    def _follow(self, earlier: Visit, origin: Origin) -> None:
        """When a file shows that its folder moved, give the folder's options to the new place."""
        for place in [each for each in self._places if self._covers(each, earlier.origin)]:
            top = self._scope(place)
            now = origin.key.removesuffix(earlier.origin.removeprefix(top))
            whole = now != origin.key and (earlier.name == origin.name or is_gone(top))
            if whole and not any(self._catalog.origins(os.path.join(now, ""))):
                pattern = self._resolved(place).removeprefix(top)
                self._places.setdefault(now + pattern, self._places[place])

    def _covers(self, place: str, key: str) -> bool:
        if not os.path.join(key, "").startswith(os.path.join(self._scope(place), "")):
            return False
        paths = (key, *map(str, Path(key).parents))
        return any(origins.covers(self._resolved(place), each) for each in paths)


def _tenant(options: Options) -> Json:
    return options.get("metadata", {}).get("tenant")


def _resolved(place: str) -> str:
    """A folder or a glob, with the links in its fixed part followed."""
    path = fixed = Path(place)
    while glob.has_magic(str(fixed)) and not fixed.exists():
        fixed = fixed.parent
    return str(Path(origins.scope(place), path.relative_to(fixed)))


def _content(stamp: str) -> tuple[str, ...]:
    """A file's size and time of writing, which a new name or a faithful copy leaves as they are."""
    return tuple(stamp.split(":")[-3:-1])
