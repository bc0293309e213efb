"""``rna episodes``."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rna.cli.options import AppOption, StoreOption, existing_store, open_store
from rna.cli.output import JsonFlag, emit, one_line, plural, progress, say, table, write
from rna.cli.review.filters import Selection, selecting
from rna.errors import InputError, NotFoundError, StoreError
from rna.text.times import duration, zone_of

if TYPE_CHECKING:
    from rna.episodes import Store
    from rna.episodes.storage import Summary, Verification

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
    from rna.episodes import database_of

    opened = existing_store(store, app)
    found = opened.find(**selection.filters, limit=limit, after=after)
    if as_json:
        emit(found)
    elif not found:
        say(f"No episode in {database_of(opened).name} matches.")
    else:
        rows = (
            [
                each.episode_id,
                selection.shown(each.started),
                each.status,
                each.agent,
                each.principal,
                each.usd,
                _gist(each),
            ]
            for each in found
        )
        table(["EPISODE", "STARTED", "STATUS", "AGENT", "PRINCIPAL", "USD", "QUESTION"], rows)
    if len(found) == limit:
        progress(f"There may be more. For the next page, add: --after {found[-1].episode_id}")


def _gist(found: Summary) -> str:
    text = "(erased)" if found.erased else found.question or ""
    return one_line(f"(fork) {text}" if found.parent else text, 60)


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
    from rna.cli.review import timeline
    from rna.episodes import Feedback

    zone = zone_of(tz)
    found = (opened := open_store(store, app)).load(episode)
    feedback = Feedback(opened).of(episode) if found.id == episode else []
    if not found.record.vouched:
        progress("Warning: this episode is not signed with this store's key, so it may be forged.")
    if problem := found.record.row_problem:
        progress(f"Warning: this episode was edited in the database: {problem}.")
    if as_json:
        emit({**found.report(), "feedback": feedback})
        return
    timeline.show(found, zone, full=full)
    for each in feedback:
        note = f": {one_line(each.note, 200)}" if each.note else ""
        say(f"Marked {'right' if each.correct else 'wrong'} by {one_line(each.by)}{note}")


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
    text = existing_store(store, app).export(episode_id)
    if output is None:
        write(text)
        return
    partial = Path(f"{output}.partial")
    try:
        if output.exists() and not output.is_file():
            output.write_text(text, encoding="ascii")
        else:  # so that a full disk leaves any earlier export whole
            partial.write_text(text, encoding="ascii")
            partial.replace(output)
    except OSError as error:
        with suppress(OSError):
            partial.unlink()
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
    from rna.episodes import database_of

    if head is not None and len(sources or ()) != 1:
        raise InputError("--head belongs to one episode. Name it.")
    if head is not None and not re.fullmatch(r"\d+:[0-9a-f]{64}", head):
        raise InputError(f"{head!r} is not a head. Give all of LENGTH:HASH, as verify printed it.")
    if sources and selection.filters:
        raise InputError("Name episodes or export files, or choose them with filters; not both.")
    opened = open_store(store, app) if sources else existing_store(store, app)
    checked = bad = 0
    for source in sources or (each.episode_id for each in opened.scan(**selection.filters)):
        found = _verified(opened, source, head, alone=len(sources or ()) == 1)
        checked, bad = checked + 1, bad + (not found.ok)
        if as_json:
            emit(found)
        elif found.ok:
            state = ", ".join(["intact"] + ["signed"] * found.signed + ["erased"] * found.erased)
            say(f"{found.episode_id}: {state}, head {found.head}")
        else:
            say(f"{found.episode_id}: FAILED: {found.problem}")
    if not checked:
        raise InputError(
            f"No episode in {database_of(opened).name} matches, so nothing was checked. "
            "See: rna episodes list"
        )
    if checked > 1 or not sources:
        progress(f"Checked {plural(checked, 'episode')}; {bad} failed.")
    if bad:
        raise typer.Exit(1)


def _verified(store: Store, source: str, head: str | None, *, alone: bool) -> Verification:
    """One that cannot be read fails, and the rest are still checked."""
    from rna.episodes import database_of
    from rna.episodes.storage import Verification

    try:
        return store.verify(source, head=head)
    except StoreError as error:
        store.summary(source)  # raises if it is the whole store that fails
        cause = one_line(str(getattr(error.__cause__, "orig", error.__cause__)), 60)
        problem = f"its events cannot be read, so they may have been edited ({cause})"
    except InputError as error:
        if head is not None and isinstance(error, NotFoundError):
            problem = f"it is not in {database_of(store).name}: it was deleted or pruned"
        elif alone:
            raise
        else:
            problem = str(error)
    return Verification(episode_id=source, ok=False, head="", problem=problem)


@commands.command()
def erase(
    episode_id: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
    principals: Annotated[
        list[str] | None, typer.Option("--principal", help="Every episode of this caller.")
    ] = None,
    tenant: Annotated[str | None, typer.Option(help="Only within this tenant.")] = None,
    app: AppOption = None,
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Remove content for good, from forks and memories too. The chain still verifies."""
    from rna.episodes import database_of

    if len(principals or ()) > 1:
        raise InputError("Nothing was erased. Name one --principal at a time.")
    principal = principals[0] if principals else None
    opened = existing_store(store, app)
    erasure = opened.erase(episode_id, principal=principal, tenant=tenant)
    if episode_id is not None and not erasure.erased:
        raise InputError(
            f"Episode {episode_id} is not listed under the tenant {tenant!r}, so nothing was "
            "erased. Check --tenant."
        )
    if as_json:
        emit(erasure)
    elif erasure.erased:
        say(f"Erased {plural(len(erasure.erased), 'episode')}: {' '.join(erasure.erased)}")
    if not erasure.erased:
        whose = repr(principal) + ("" if tenant is None else f" in the tenant {tenant!r}")
        progress(f"Nothing was erased: {database_of(opened).name} holds no episode of {whose}.")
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
    count = existing_store(store, app).prune(duration(older_than))
    emit({"pruned": count}) if as_json else say(f"Pruned {plural(count, 'episode')}.")
