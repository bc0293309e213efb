"""What rna adds to a reply in a protocol that has no place of its own for it."""

from __future__ import annotations

from rna.contracts.base import Json
from rna.contracts.result import Result


def citations_of(result: Result) -> list[dict[str, Json]]:
    """The quotes behind an answer. A draft that was withheld has none."""
    sources = {each.id: each.source for each in result.evidence}
    return [
        {
            "claim": claim.text,
            "source": each.source or sources.get(each.evidence, each.evidence),
            "quote": each.quote,
        }
        for claim in (result.claims if result.answer is not None else ())
        for each in claim.citations
    ]


def summary_of(result: Result) -> dict[str, Json]:
    shown = result.model_dump(mode="json")
    return {
        **{name: shown[name] for name in ("episode_id", "status", "confidence")},
        "citations": citations_of(result),
        "actions": [{k: each[k] for k in ("tool", "args", "status")} for each in shown["actions"]],
        "escalations": [
            {name: each[name] for name in ("id", "kind", "tool", "args", "expires")}
            for each in shown["escalations"]
        ],
    }
