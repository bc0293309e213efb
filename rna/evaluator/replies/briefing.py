"""What a chat or decision model is shown, and the exact checks that overrule what it says."""

from __future__ import annotations

import json
from collections.abc import Collection
from dataclasses import replace
from typing import Literal

from rna.contracts.evidence import Evidence
from rna.evaluator.replies.assessment import (
    NO_WRITE,
    Assessment,
    Reply,
    not_found,
    only_from_user,
)
from rna.evaluator.replies.details import CURRENCIES, Detail
from rna.evaluator.replies.figures import is_small_count
from rna.evaluator.replies.grounds import Grounds, failed
from rna.evaluator.replies.writes import writes_about
from rna.evaluator.windows import Windows
from rna.models.chat import fenced

Kind = Literal["nothing", "fact", "action", "request", "rewrite", "unknown"]

_MESSAGES_SHOWN = 8
_MESSAGE_CHARS = 2000
_LEAST_CHARS = 300


def sources(grounds: Grounds, near: str, chars: int) -> list[str]:
    """The grounds, fenced. Beyond ``chars``, the long ones keep only what bears on ``near``."""
    items = [grounds.instructions, grounds.user, *grounds.results[::-1]]
    items = [item for item in items if item.text or item.tool]
    share = _share([len(item.text) for item in items], chars)
    parts = []
    for item in items:
        whole = len(item.text) <= share
        args = item.metadata.get("args")
        parts += fenced(
            "source",
            item.text if whole else Windows([item]).premise(near, share),
            id=item.id,
            origin=item.source,
            title=item.title,
            arguments=json.dumps(args, ensure_ascii=False)[:share] if args else None,
            outcome=_outcome(item),
            excerpt=None if whole else "yes",
        )
    return parts


def transcript(grounds: Grounds) -> list[str]:
    said = [m for m in grounds.request.conversation if m.role in ("user", "assistant") and m.text]
    said = [message for message in said if not message.confirmation]
    parts = ["The end of the conversation. This is context, and never a source:\n"]
    for message in said[-_MESSAGES_SHOWN:]:
        parts += fenced("message", message.text[:_MESSAGE_CHARS], role=message.role)
    return parts if said else []


def enforce(
    kind: Kind, judged: Assessment, reply: Reply, position: int, computed: Collection[Detail] = ()
) -> Assessment:
    """``judged``, unless a detail is nowhere or a reported action has no write behind it."""
    figures, grounds = reply.figures[position], reply.grounds
    # Counting, abbreviations and another language's way with figures are for the model to judge.
    missing = [
        detail
        for detail in figures.missing
        if detail not in computed and detail.kind != "code" and not is_small_count(detail)
        if kind != "rewrite" or detail.kind == "id"
    ]
    amounts = [detail for detail in figures.from_user if detail.unit in CURRENCIES]
    if missing:
        return not_found(missing)
    if amounts and kind in ("fact", "action"):
        return only_from_user(amounts)
    if kind == "action" and not all(writes_about(figures.subjects, grounds)):
        return Assessment(score=0, problem=NO_WRITE, fault="lost_state")
    if kind == "unknown" or (kind == "nothing" and not figures.values):
        return Assessment(kind, model=judged.model)
    return replace(judged, score=1.0) if kind == "nothing" else judged


def _outcome(item: Evidence) -> str | None:
    if item.written:
        return "write succeeded"
    return f"call did not succeed: {item.metadata['status']}" if failed(item) else None


def _share(sizes: list[int], chars: int) -> int:
    """The most characters that any one source may take, so that all of them fit."""
    for index, size in enumerate(sorted(sizes)):
        share = chars // (len(sizes) - index)
        if size > share:
            return max(share, _LEAST_CHARS)
        chars -= size
    return max(sizes, default=0)
