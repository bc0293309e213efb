"""``rna index`` and ``rna search``, and the document tools that ``rna ask`` uses."""

from __future__ import annotations

import hashlib
import json
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rna.cli.output import JsonFlag, emit, home, progress, say
from rna.errors import InputError

if TYPE_CHECKING:
    from rna.contracts.tool import Tool
    from rna.knowledge import IndexReport, Knowledge

_MODES = ("search", "read", "hybrid")
_PROGRESS_SECONDS = 2
_MOST_UNASKED = 128
"""Documents, or thousands of tokens, above which only ``--mode read`` reads them all."""
_KINDS = "text, Markdown, HTML, PDF, Office, OpenDocument, EPUB, e-mail, CSV or JSON"


def index(
    paths: Annotated[list[str], typer.Argument(help="Files, folders, globs or URLs.")],
    meta: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="Metadata for every document.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(help="Of text files. Detected if left out.")
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Drop these from the index.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Add documents to the index, or bring them up to date."""
    knowledge = default_index()
    if remove:
        report = knowledge.remove(paths)
    else:
        metadata = dict(map(_pair, meta)) if meta else None
        report = knowledge.add(paths, metadata=metadata, encoding=encoding, progress=_ticker())
    if as_json:
        emit(report)
    _account(report, paths)
    if not as_json:
        counts = ("added", "updated", "unchanged", "removed", "failed")
        files = ", ".join(f"{getattr(report, c)} {c}" for c in counts if getattr(report, c))
        written = f" Documents indexed: {report.documents}, in {report.chunks} chunks."
        say(f"Files: {files}.{written if report.documents else ''}")


def search(
    query: Annotated[str, typer.Argument(help="A question, or words to look for.")],
    k: Annotated[int, typer.Option("-k", help="How many passages.")] = 5,
    where: Annotated[
        str | None, typer.Option(help='A filter, such as {"year": {"gte": 2023}}.')
    ] = None,
    tenant: Annotated[str | None, typer.Option(help="Search as a member of this tenant.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Find passages in the index, best first."""
    from rna.contracts.principal import Principal

    principal = Principal(tenant=tenant or None)
    passages = default_index().search(query, k, where=_filter(where), principal=principal)
    if as_json:
        emit(passages)
        return
    if not passages:
        say("No passage matches. Check --where and --tenant.")
    for number, passage in enumerate(passages, 1):
        place = " > ".join(filter(None, [passage.source, passage.section or passage.title]))
        say(f"{number}. {place} ({passage.score:.2f})")
        say("".join(f"   {line}\n" for line in passage.text.splitlines() if line))


def knowledge_tools(docs: Sequence[str], mode: str | None, model: str | None = None) -> list[Tool]:
    """Tools over ``docs``, or else the default index. With no mode, the planner chooses."""
    from rna.knowledge import Files

    if mode not in (None, *_MODES):
        raise InputError(f"The mode {mode!r} is unknown. Use --mode search, read or hybrid.")
    if docs and mode == "read":
        return [Files(docs).as_tool(model=model)]
    knowledge = index_of(docs) if docs else default_index()
    # Built first, since it is what notices an empty index before an episode starts.
    read = knowledge.as_tool("read", model=model)
    tools = [knowledge.as_tool(), knowledge.as_tool("hybrid", model=model), read]
    if (
        mode is None
        and max(read.spec.hints["tokens"] / 1024, read.spec.hints["documents"]) > _MOST_UNASKED
    ):
        tools.remove(read)
    return [tool for tool in tools if mode in (None, tool.spec.hints["role"])]


def default_index() -> Knowledge:
    from rna.knowledge import Knowledge

    server = os.environ.get("RNA_CHROMA_URL") or None
    return Knowledge(home() / "knowledge", embedder=_embedder(), server=server)


def index_of(docs: Sequence[str]) -> Knowledge:
    """An index of these places alone, kept so that the next question finds it ready."""
    from rna.knowledge import Knowledge, is_url

    places = sorted(doc if is_url(doc) else str(Path(doc).expanduser().resolve()) for doc in docs)
    digest = hashlib.sha256(json.dumps([places, _embedder()]).encode()).hexdigest()[:16]
    knowledge = Knowledge(home() / "docs" / digest, embedder=_embedder())
    report = knowledge.add(docs, progress=_ticker())
    _account(report.model_copy(update={"removed": 0}), docs)
    return knowledge


def _embedder() -> str | None:
    return os.environ.get("RNA_EMBEDDER") or None


def _account(report: IndexReport, paths: Sequence[str]) -> None:
    """Say what was left out, and fail if that is everything."""
    if report.files == 1 and report.failed and not report.documents:
        raise InputError(str(report.problems[-1]))
    for problem in report.problems:
        progress(f"Left out {problem}")
    for note in report.notes:
        progress(f"Check {note}")
    if report.reread:
        progress(f"Files read again because rna's readers have improved: {report.reread}.")
    if not report.files and not report.removed:
        raise InputError(f"There is nothing to index in {', '.join(paths)}. Name {_KINDS} files.")
    if report.skipped:
        more = f" and {len(report.skipped) - 5} more" if report.skipped[5:] else ""
        progress(f"Skipped files of other kinds: {', '.join(report.skipped[:5])}{more}")
        progress("To see what to do with one of them, index it by its name.")
    if report.files and report.failed == report.files and not report.documents:
        raise InputError("No file could be indexed. Mend those named above.")


def _ticker() -> Callable[[IndexReport], None]:
    last = time.monotonic()

    def tick(report: IndexReport) -> None:
        nonlocal last
        if time.monotonic() - last >= _PROGRESS_SECONDS:
            last = time.monotonic()
            done = report.added + report.updated + report.unchanged + report.failed
            progress(
                f"Indexing: {done} of {report.files} files, "
                f"{report.documents} documents, {report.chunks} chunks"
            )

    return tick


def _pair(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not key or not equals:
        raise InputError(f"--meta {text} has no value. Write it as KEY=VALUE.")
    try:
        # A tenant is a name even when it looks like a number, and no name means shared.
        return key, (value or None) if key == "tenant" else json.loads(value)
    except ValueError:
        return key, value


def _filter(text: str | None) -> Any:
    try:
        return None if text is None else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f'--where is not valid JSON ({error}). Write it like \'{{"team": "legal"}}\'.'
        ) from error
