"""``rna audit`` and ``rna memory``."""

from __future__ import annotations

from typing import Annotated

import typer

from rna.cli.options import (
    AppOption,
    PrincipalOption,
    StoreOption,
    TenantOption,
    existing_store,
    operator,
    principal_of,
)
from rna.cli.output import JsonFlag, emit, one_line, say, table
from rna.errors import InputError

audit = typer.Typer(help="Label a random sample of answers, and see the live error rate.")
memory = typer.Typer(help="Read, retract and reset what conversations remember.")
AgentOption = Annotated[str | None, typer.Option("--agent", help="Only this agent's.")]


@audit.command("list")
def pending(
    agent: AgentOption = None,
    app: AppOption = None,
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """List the sampled answers that nobody has labelled yet."""
    from rna.episodes import Audit

    found = Audit(existing_store(store, app)).pending(agent=agent)
    if as_json:
        emit(found)
    elif found:
        rows = (
            [e.episode_id, one_line(e.question or "", 60), one_line(e.answer or "", 60)]
            for e in found
        )
        table(["EPISODE", "QUESTION", "ANSWER"], rows)
    else:
        say("Nothing waits for a label. Agent(audit=0.05) samples one answer in twenty.")


@audit.command()
def label(
    episode_id: Annotated[str, typer.Argument(metavar="ID")],
    verdict: Annotated[str, typer.Argument(metavar="right|wrong")],
    note: Annotated[str | None, typer.Option(help="Why.")] = None,
    app: AppOption = None,
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Say whether a sampled answer is right."""
    from rna.episodes import Audit

    if verdict not in ("right", "wrong"):
        raise InputError(f"{verdict!r} is not a label. Say right or wrong.")
    review = Audit(existing_store(store, app)).review(
        episode_id, correct=verdict == "right", by=operator(), note=note
    )
    emit(review) if as_json else say(f"{review.episode_id} is labelled {verdict}.")


@audit.command()
def rate(
    agent: AgentOption = None,
    app: AppOption = None,
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Show how often the agent answers and is wrong."""
    from rna.episodes import Audit

    found = Audit(existing_store(store, app)).error_rate(agent=agent)
    if as_json:
        emit(found)
    elif found.rate is None:
        say(f"No answer has been labelled yet; {found.pending} wait.")
    else:
        say(
            f"{found.wrong} of {found.reviewed} labelled answers are wrong: {found.rate:.1%} "
            f"(95% interval {found.low:.1%} to {found.high:.1%}). {found.pending} wait."
        )


@memory.command("list")
def history(
    thread: str,
    principal: PrincipalOption = None,
    tenant: TenantOption = None,
    app: AppOption = None,
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """List what a thread remembers, and where each memory came from."""
    from rna.memory import Conversations

    found = Conversations(existing_store(store, app)).history(
        thread, principal_of(principal, None, tenant)
    )
    if as_json:
        emit(found)
    elif found:
        rows = (
            [e.id, e.episode_id, "retracted" if e.retracted else e.role, one_line(e.text)]
            for e in found
        )
        table(["MEMORY", "EPISODE", "KIND", "TEXT"], rows)
    else:
        say("Nothing is remembered. A thread is one principal's: check --principal and --tenant.")


@memory.command()
def retract(
    id: Annotated[str, typer.Argument(metavar="MEMORY|EPISODE")],
    app: AppOption = None,
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Withdraw a memory, or all of an episode's, and list every later episode that used it."""
    from rna.memory import Conversations

    users = Conversations(existing_store(store, app)).retract(id)
    if as_json:
        emit({"retracted": id, "used_by": users})
    else:
        say("\n".join([f"Retracted. {len(users)} later episodes used it.", *users]))


@memory.command()
def reset(
    thread: str,
    principal: PrincipalOption = None,
    tenant: TenantOption = None,
    app: AppOption = None,
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Forget a thread. Its episodes stay."""
    from rna.memory import Conversations

    count = Conversations(existing_store(store, app)).reset(
        thread, principal_of(principal, None, tenant)
    )
    emit({"forgotten": count}) if as_json else say(f"Forgot {count} memories.")
