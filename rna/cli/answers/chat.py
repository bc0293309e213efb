"""``rna chat``."""

from __future__ import annotations

import contextlib
import io
import secrets
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from rna.cli import agent_setup, options, results
from rna.cli.output import JsonFlag, emit, one_line, progress, say
from rna.errors import InputError
from rna.text.visible_json import exact

if TYPE_CHECKING:
    from rna.agent import Agent
    from rna.contracts.result import Result
    from rna.contracts.updates import Update
    from rna.runtime import Submission


def chat(
    docs: agent_setup.DocsOption = None,
    model: agent_setup.ModelOption = None,
    evaluator: agent_setup.EvaluatorOption = None,
    planner: agent_setup.PlannerOption = None,
    mode: agent_setup.ModeOption = None,
    profile: agent_setup.ProfileOption = None,
    calibration: agent_setup.CalibrationOption = None,
    budget: agent_setup.BudgetOption = None,
    thread: Annotated[
        str | None, typer.Option(help="Continue this conversation. Default: a new one.")
    ] = None,
    tag: Annotated[list[str] | None, typer.Option(help="A label to find its turns by.")] = None,
    principal: options.PrincipalOption = None,
    scope: options.ScopeOption = None,
    tenant: options.TenantOption = None,
    app: options.AppOption = None,
    store: options.StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Hold a conversation, one message a line. Ctrl-C ends a turn, and Ctrl-D the chat."""
    from rna.runtime import Submission, require_label

    thread = f"chat-{secrets.token_hex(4)}" if thread is None else require_label("A thread", thread)
    caller = options.principal_of(principal, scope, tenant)
    setup = agent_setup.Setup(
        tuple(docs or ()), model, evaluator, mode, profile, calibration, budget, planner
    )
    agent = agent_setup.agent_for(app, store, setup)
    tags = [*(tag or ()), *setup.tags()]
    progress(f"This is the thread {thread}. To come back to it, add: --thread {thread}")
    screen, typed, exit_code = _Screen(as_json), sys.stdin.isatty(), 0
    for text in _messages(typed):
        request = Submission(text, caller, thread, tags, history=(), stream=True)
        try:
            result, interrupted = _turn(agent, request, screen)
        except InputError as error:
            if not typed:  # the lines that follow were written as answers to this one
                raise
            progress(f"rna: {error}")
            continue
        screen.finish(result)
        if interrupted and not typed:
            raise KeyboardInterrupt
        if result.status == "failed":
            exit_code = 1
            progress(f"rna: episode {result.episode_id} failed: {result.reason}")
    raise typer.Exit(exit_code)


def _messages(typed: bool) -> Iterator[str]:
    """The lines of the input that are not blank. At the prompt, Ctrl-C discards the line."""
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    while True:
        try:
            if typed:
                print("\n> ", end="", file=sys.stderr, flush=True)
            line = sys.stdin.readline()
        except KeyboardInterrupt:
            if not typed:
                raise
            continue
        if not line:
            if typed:
                progress("")
            return
        if text := line.lstrip("\ufeff").strip():
            yield text


def _turn(agent: Agent, request: Submission, screen: _Screen) -> tuple[Result, bool]:
    """The result, and whether the user interrupted it.

    The message is recorded first, because a yes or no continues an earlier episode, and that is
    the one which Ctrl-C must end.
    """
    from rna.agent import engine_of
    from rna.contracts.result import Result
    from rna.runtime import iterate, streamed, wait_for

    engine = engine_of(agent)
    episode_id = wait_for(engine.submit(engine.opening(request), None))
    updates = iterate(streamed(lambda listener: engine.resume(episode_id, listener)))
    try:
        with contextlib.closing(updates):  # type: ignore[type-var]
            while not isinstance(update := next(updates), Result):
                screen.update(update)
    except KeyboardInterrupt:
        return agent.cancel(episode_id, by=request.principal, reason="the user stopped it"), True
    return update, False


class _Screen:
    """Replies go to stdout as they come, and tool calls to stderr."""

    def __init__(self, as_json: bool) -> None:
        self._as_json, self._said, self._in_line = as_json, "", False
        self._shown: set[tuple[object, ...]] = set()

    def update(self, update: Update) -> None:
        if update.kind == "sentence" and not self._as_json:
            self._say(update.text)
            self._said += update.text
        elif update.kind == "plan":
            for step in update.plan.steps:
                call = f"{step.tool} {one_line(exact(step.args), 200)}"
                self._note((update.episode_id, update.round, step.id), call)
        elif update.kind == "step" and update.outcome.status not in ("succeeded", "pending"):
            ended = update.outcome
            why = one_line(f"{ended.tool} {ended.status}: {ended.reason}", 300)
            self._note((update.episode_id, ended.round, ended.step, ended.status), why)

    def finish(self, result: Result) -> None:
        if self._as_json:
            emit(result)
        else:
            self._say((result.reply or "").removeprefix(self._said))
            self._end_line()
            results.show_quotes(result)
            for each in result.escalations:
                if each.kind != "confirmation":
                    progress(f"  {results.how_to_decide(each)}")
            if result.status == "inconclusive":
                progress(f"  Why: {one_line(result.reason or '', 300)}")
            elif result.status in ("answered", "replied") and result.reason:
                progress(f"  Note: {one_line(result.reason, 300)}")
            if result.status == "inconclusive" or any(each.draft for each in result.escalations):
                results.show_nearest(result, progress)
            progress(results.footer(result))
        self._said = ""

    def _note(self, key: tuple[object, ...], text: str) -> None:
        """Once each, since an episode that goes on after a confirmation tells its steps again."""
        if key not in self._shown:
            self._shown.add(key)
            self._end_line()
            progress(f"  · {text}")

    def _say(self, text: str) -> None:
        if text := text if self._in_line else text.lstrip():
            say(text, end="")
            self._in_line = True

    def _end_line(self) -> None:
        if self._in_line:
            say()
        self._in_line = False
