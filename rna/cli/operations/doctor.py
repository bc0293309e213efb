"""``rna doctor``: checks a deployment without calling a chat model or changing the store."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

import typer

from rna.cli import agent_setup, options
from rna.cli.options import AppOption, StoreOption
from rna.cli.output import JsonFlag, emit, plural, say
from rna.errors import InputError, RnaError

if TYPE_CHECKING:
    from rna.episodes import Store
    from rna.models.chat import Chat
    from rna.runtime import Engine

_DEEPEST = 4


class Finding(NamedTuple):
    check: str
    status: Literal["ok", "warning", "problem"]
    message: str


def doctor(
    model: agent_setup.ModelOption = None,
    evaluator: agent_setup.EvaluatorOption = None,
    app: AppOption = None,
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Check the store, index, models, keys and prices, and say what to change. It costs nothing."""
    from rna.agent import engine_of

    if options.app_named(app) and (model or evaluator):
        raise InputError("--model and --evaluator cannot go with --app. Set them in the agent.")
    found: list[Finding] = []
    try:
        if named := options.app_named(app):
            agent = options.load_agent(named, store)
            engine = engine_of(agent)
            found += _checked("store", lambda: _store(agent.store))
            found += _checked("models", lambda: _agent(engine))
        else:
            found += _checked("store", lambda: _store(options.open_store(store)))
            found += _checked("models", lambda: _named_models(model, evaluator))
    except RnaError as error:
        found.append(Finding("agent", "problem", str(error)))
    found = list(dict.fromkeys([*found, *_checked("index", _index)]))
    if as_json:
        emit([each._asdict() for each in found])
    else:
        for each in found:
            say(f"{each.status:8} {each.check}: {each.message}")
    if any(each.status == "problem" for each in found):
        raise typer.Exit(1)


def _checked(check: str, findings: Callable[[], Iterator[Finding]]) -> Iterator[Finding]:
    """An error is a finding, so that the other checks still run."""
    try:
        yield from findings()
    except RnaError as error:
        yield Finding(check, "problem", " ".join(str(error).split()))


def _store(store: Store) -> Iterator[Finding]:
    from rna.episodes import database_of, signing_key_of
    from rna.episodes.storage import revisions

    database, latest = database_of(store), revisions()[-1]
    version = database.stored_version()
    if version == latest:
        yield Finding("store", "ok", f"{database.name} is at schema {version}.")
        if stalled := store.stalled():
            count = plural(len(stalled), "episode")
            yield Finding("store", "warning", f"Nothing drives {count}. Run: rna resume --stalled")
    else:
        state = f"is at schema {version}, not {latest}" if version else "has no schema yet"
        yield Finding("store", "warning", f"{database.name} {state}. Run: rna db upgrade")
    if signing_key_of(store) is None:
        yield Finding("keys", "warning", "Episodes are not signed. Set RNA_SIGNING_KEY.")


def _index() -> Iterator[Finding]:
    from rna.cli.answers.knowledge import default_index
    from rna.foundation.home import home

    if not (os.environ.get("RNA_CHROMA_URL") or (home() / "knowledge").exists()):
        yield Finding("index", "ok", f"There is none in {home()}. Make one with: rna index PATH")
        return
    default_index().search("Does the index answer?", 1)
    yield Finding("index", "ok", "It can be searched.")


def _named_models(model: str | None, evaluator: str | None) -> Iterator[Finding]:
    from rna.models.chat import Chat
    from rna.models.local import DEFAULT_READER, DEFAULT_VERIFIER

    def one(name: str | None, default: str) -> Iterator[Finding]:
        if name is None or name.startswith("local:"):
            return _checked("models", lambda: _local(name or default))
        return _checked("keys", lambda: _chat(Chat(name), needs_price=False))

    yield from one(model, DEFAULT_READER)
    yield from one(evaluator, DEFAULT_VERIFIER)
    yield _independence([model or DEFAULT_READER], [evaluator or DEFAULT_VERIFIER])


def _agent(engine: Engine) -> Iterator[Finding]:
    assert engine.code is not None
    pending = [(engine.description, engine.code, False)]
    while pending:
        described, code, in_dollars = pending.pop()
        budget = described.budget
        limits = (budget, budget.principal_per_day, budget.tenant_per_day)
        in_dollars |= any(each is not None and each.usd is not None for each in limits)
        pending += [(described.agents[k], child, in_dollars) for k, child in code.agents.items()]
        names: dict[str, list[str]] = {}
        for role, seam in code.seams.items():
            chats = list(_chats_in(seam.code))
            declared = getattr(described, role).models
            names[role] = [*declared, *(name for chat in chats for name in chat.names)]
            for chat in chats:
                yield from _chat(chat, needs_price=in_dollars)
            if type(seam.code).__module__.startswith("rna.") and not chats:
                for name in (each for each in declared if "/" in each and ":" not in each):
                    yield from _local(name)
        writer = "planner" if described.converses else "reasoner"
        yield _independence(names[writer], names["evaluator"])


def _chats_in(holder: object, depth: int = 0) -> Iterator[Chat]:
    """A seam may keep its models under any name, and may be the application's own."""
    from rna.models.chat import Chat

    if isinstance(holder, Chat):
        yield holder
    elif depth < _DEEPEST and not callable(holder):
        for value in getattr(holder, "__dict__", {}).values():
            yield from _chats_in(value, depth + 1)


def _chat(chat: Chat, *, needs_price: bool) -> Iterator[Finding]:
    from rna.models.chat import Usage, charge

    provider, _, model = chat.name.partition(":")
    yield Finding("models", "ok", f"{chat.name} is set up, with max_tokens={chat.max_tokens}.")
    if priced := charge(Usage(input=1, output=1), provider, model, chat.price):
        yield Finding("prices", "ok", f"{chat.name} costs {priced[1]}.")
    else:
        yield Finding(
            "prices",
            "problem" if needs_price else "warning",
            f"{chat.name} has no known price, so a budget in dollars refuses to call it. "
            "Give it one: Chat(model, price=Price(input=..., output=...)).",
        )
    if chat.fallback is not None:
        yield from _chat(chat.fallback, needs_price=needs_price)


def _local(name: str) -> Iterator[Finding]:
    from rna.models.local import is_pinned, is_ready
    from rna.runtime import require_local_models

    require_local_models()
    name = name.removeprefix("local:")
    if is_ready(name, "reader") or is_ready(name, "verifier"):
        yield Finding("models", "ok", f"{name} is on this machine.")
    else:
        advice = "Fetch it before taking traffic: rna models --fetch"
        yield Finding("models", "warning", f"{name} will be downloaded on first use. {advice}")
    if not is_pinned(name):
        advice = f"Name it as {name}@COMMIT."
        yield Finding("models", "warning", f"New weights for {name} would go unnoticed. {advice}")


def _independence(writers: list[str], judges: list[str]) -> Finding:
    from rna.models.chat import same_model

    for writer in writers:
        if judge := next((each for each in judges if same_model(writer, each)), None):
            return Finding(
                "evaluator",
                "problem",
                f"{writer} can write an answer that it then checks as {judge}. "
                "Give the evaluator, and its fallbacks, other models.",
            )
    return Finding("evaluator", "ok", "No model checks its own answers.")
