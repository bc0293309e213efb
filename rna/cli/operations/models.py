"""``rna models``: which local models are needed, and fetching them ahead of time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from rna.cli.output import JsonFlag, emit, say, table

if TYPE_CHECKING:
    from rna.models.local import Job

Other = Annotated[
    str | None, typer.Option(metavar="NAME", help="A hub id or a folder, in place of the default.")
]


def models(
    fetch: Annotated[
        bool, typer.Option("--fetch", help="Download and convert those that are missing.")
    ] = False,
    embedder: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", envvar="RNA_EMBEDDER", help='A hub id, a folder or "multilingual".'
        ),
    ] = None,
    reranker: Other = None,
    reader: Other = None,
    verifier: Other = None,
    as_json: JsonFlag = False,
) -> None:
    """Show which local models are on this machine, or fetch them for use with no network."""
    from huggingface_hub import constants

    from rna.models import local
    from rna.runtime import require_local_models

    # The reader and the check of replies use the default embedder, whatever the index's.
    embedders = dict.fromkeys(local.embedder_of(name).name for name in (None, embedder))
    needed: list[tuple[Job, str]] = [("embedder", name) for name in embedders]
    if reranker or reader or verifier:
        require_local_models()
    if local.can_convert():
        needed += [
            ("reranker", reranker or local.DEFAULT_RERANKER),
            ("reader", reader or local.DEFAULT_READER),
            ("verifier", (verifier or local.DEFAULT_VERIFIER).removeprefix("local:")),
        ]
    for job, name in needed:
        if fetch and not local.is_ready(name, job):
            local.fetch(name, job)
    rows = [(job, name, local.is_ready(name, job)) for job, name in needed]
    if as_json:
        emit([{"job": job, "model": name, "ready": ready} for job, name, ready in rows])
        return
    table(["JOB", "MODEL", "STATE"], [(*row, "ready" if ok else "missing") for *row, ok in rows])
    if not local.can_convert():
        say("The reranker, reader and verifier need: pip install 'rna-agents[local]'")
    if all(ready for *_, ready in rows):
        say(f"For a machine with no network, copy {constants.HF_HOME} and set HF_HOME to the copy.")
    else:
        say("Those that are missing are fetched on first use, or now with: rna models --fetch")
