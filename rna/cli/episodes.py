"""``rna episodes``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from rna.cli.filters import Selection, selecting
from rna.cli.options import AppOption, StoreOption, open_store
from rna.cli.output import JsonFlag, emit, one_line, progress, say, table
from rna.episodes.moments import duration, zone_of
from rna.errors import InputError

commands = typer.Typer(help="Find, read, compare, export, verify and erase episodes.")
Source = Annotated[str, typer.Argument(metavar="ID|FILE")]


@commands.command("list")
@selecting
def list_(
    selection: Selection,
    limit: Annotated[int, typer.Option(help="Episodes a page.")] = 50,
    after: Annotated[str | None, typer.Option(help="The last id of the previous page.")] = None,
    app: AppOption = None,
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """List episodes, newest first."""
    found = open_store(store, app).find(**selection.filters, limit=limit, after=after)
    if as_json:
        emit(found)
    elif not found:
        say("No episode matches.")
    else:
        rows = (
            [
                each.episode_id,
                selection.shown(each.started),
                each.status,
                each.agent,
                each.principal,
                each.usd,
                "(erased)" if each.erased else one_line(each.question or "", 60),
            ]
            for each in found
        )
        table(["EPISODE", "STARTED", "STATUS", "AGENT", "PRINCIPAL", "USD", "QUESTION"], rows)
    if len(found) == limit:
        progress(f"There may be more. For the next page, add: --after {found[-1].episode_id}")


@commands.command()
def show(
    episode: Source,
    full: Annotated[bool, typer.Option("--full", help="With each request and result.")] = False,
    tz: Annotated[str | None, typer.Option(help="The zone to show times in.")] = None,
    app: AppOption = None,
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Show what an episode did, in order."""
    from rna.cli import timeline

    found = open_store(store, app).load(episode)
    if as_json:
        emit(found.report())
    else:
        timeline.show(found, zone_of(tz), full=full)


@commands.command()
def diff(
    first: Source,
    second: Source,
    app: AppOption = None,
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Compare two episodes, call by call."""
    opened = open_store(store, app)
    changes = opened.load(first).diff(opened.load(second))
    if as_json:
        emit(changes)
        return
    for change in changes:
        say(f"{change.address}: only in {change.only_in}" if change.only_in else change.address)
        for difference in change.differences:
            say(f"  {difference}")
    if not changes:
        say("They made the same calls, with the same results.")


@commands.command()
def export(
    episode_id: Annotated[str, typer.Argument(metavar="ID")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: stdout.")] = None,
    app: AppOption = None,
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Write an episode as one JSON file that replays with no database."""
    text = open_store(store, app).export(episode_id)
    if output is None:
        print(text, end="")
        return
    partial = output.with_name(output.name + ".partial")
    try:
        if output.exists() and not output.is_file():
            output.write_text(text, encoding="ascii")
        else:  # so that a full disk leaves any earlier export whole
            partial.write_text(text, encoding="ascii")
            partial.replace(output)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise InputError(
            f"{output} cannot be written: {error.strerror}. Choose another."
        ) from error
    emit({"episode_id": episode_id, "file": str(output)}) if as_json else say(f"Wrote {output}")


@commands.command("import")
def import_(
    file: Path, app: AppOption = None, store: StoreOption = None, as_json: JsonFlag = False
) -> None:
    """Add an exported episode to the store."""
    episode_id = open_store(store, app).import_file(file)
    emit({"episode_id": episode_id}) if as_json else say(f"Imported {episode_id}")


@commands.command()
@selecting
def verify(
    selection: Selection,
    sources: Annotated[list[str] | None, typer.Argument(metavar="[ID|FILE]...")] = None,
    head: Annotated[
        str | None, typer.Option(help="A head from earlier, which must be there.")
    ] = None,
    app: AppOption = None,
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Check hash chains: of the episodes named, or else of all that match. Prints each head."""
    if head is not None and len(sources or ()) != 1:
        raise InputError("--head belongs to one episode. Name it.")
    opened = open_store(store, app)
    checked = bad = 0
    for source in sources or (each.episode_id for each in opened.scan(**selection.filters)):
        found = opened.verify(source, head=head)
        checked, bad = checked + 1, bad + (not found.ok)
        if as_json:
            emit(found)
        elif found.ok:
            state = ", ".join(["intact"] + ["signed"] * found.signed + ["erased"] * found.erased)
            say(f"{found.episode_id}: {state}, head {found.head}")
        else:
            say(f"{found.episode_id}: FAILED: {found.problem}")
    if not sources:
        progress(f"Checked {checked} episodes; {bad} failed.")
    if bad:
        raise typer.Exit(1)


@commands.command()
def erase(
    episode_id: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
    principal: Annotated[str | None, typer.Option(help="Every episode of this caller.")] = None,
    tenant: Annotated[str | None, typer.Option(help="Only within this tenant.")] = None,
    app: AppOption = None,
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Remove content for good, from forks and memories too. The chain still verifies."""
    erasure = open_store(store, app).erase(episode_id, principal=principal, tenant=tenant)
    if as_json:
        emit(erasure)
    else:
        say(f"Erased {len(erasure.erased)} episodes. {' '.join(erasure.erased)}".strip())
    if erasure.quoted_in:
        progress(
            "Later turns of the conversation recalled what was erased, and their records still "
            f"hold it. Erase these too if it must go: {' '.join(erasure.quoted_in)}"
        )


@commands.command()
def prune(
    older_than: Annotated[str, typer.Option(help="Such as 90d.")],
    app: AppOption = None,
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Delete episodes that ended long ago. Those that wait on a decision are spared."""
    count = open_store(store, app).prune(duration(older_than))
    emit({"pruned": count}) if as_json else say(f"Pruned {count} episodes.")
