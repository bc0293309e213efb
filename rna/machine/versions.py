"""Markers that let the machine change while older episodes keep the path that they began on.

A new episode lists every marker in its first event. Code that differs between releases asks
`patched`, as a Temporal workflow does, and keeps the old branch for records without the marker.
"""

from __future__ import annotations

from rna.contracts.description import MACHINE_VERSION
from rna.episodes.journal import Record

BOUNDED_PLANNING = "bounded-planning"
"""The planner knows its rounds, may not repeat itself, and unread evidence reaches the reasoner."""

SHORTENED_QUOTES = "shortened-quotes"
"""A quote with an ellipsis in it is taken as its separate parts."""

PATCHES = (BOUNDED_PLANNING, SHORTENED_QUOTES)


def patched(record: Record, marker: str) -> bool:
    """Whether the episode began under a release that had this change."""
    return marker in record.start.get("patches", ())


def can_run(record: Record) -> bool:
    """False for an episode of a later release, whose path this machine does not know."""
    start = record.start
    known = set(start.get("patches", ())).issubset(PATCHES)
    return known and start["agent"]["machine"] == MACHINE_VERSION
