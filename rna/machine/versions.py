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

LENIENT_ARGUMENTS = "lenient-arguments"
"""An argument may be an object as JSON text, a strict model's JSON, or match a newer pattern."""

MODEL_ALIASES = "model-aliases"
"""A model is recognised under each provider's spelling of its name, when it checks an answer."""

STRICT_BOOLEANS = "strict-booleans"
"""True and false are refused where a tool takes a number, and no longer become 1 and 0."""

THREAD_PLACEHOLDERS = "thread-placeholders"
"""An agent that redacts learns from its thread which placeholders the earlier turns hold."""

PATCHES = (
    BOUNDED_PLANNING,
    SHORTENED_QUOTES,
    LENIENT_ARGUMENTS,
    MODEL_ALIASES,
    STRICT_BOOLEANS,
    THREAD_PLACEHOLDERS,
)


def patched(record: Record, marker: str) -> bool:
    """Whether the episode began under a release that had this change."""
    return marker in record.start.get("patches", ())


def can_run(record: Record) -> bool:
    """False for an episode of a later release, whose path this machine does not know."""
    start = record.start
    known = set(start.get("patches", ())).issubset(PATCHES)
    return known and start["agent"]["machine"] == MACHINE_VERSION
