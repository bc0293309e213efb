"""The ``rna`` command. Exit 0: done. 1: failed, diverged or tampered. 2: bad usage or input.

Each command imports what it needs when it runs, so that starting stays quick.
"""

from __future__ import annotations

import os
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from rna.cli import options, telemetry
from rna.cli.answers import ask, chat, init, knowledge
from rna.cli.operations import doctor, mcp, models, rollout, serve, status, worker
from rna.cli.output import command_output, progress, say
from rna.cli.quality import backtest, calibrate, check, diagnose, evals
from rna.cli.review import audit_and_memory, episodes, replay, resume
from rna.errors import InputError, RnaError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback(invoke_without_command=True)
def _options(
    context: typer.Context,
    store: options.StoreOption = None,
    application: options.AppOption = None,
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Agents whose answers and actions can be defended afterwards."""
    if show_version:
        say(f"rna-agents {version('rna-agents')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        raise InputError("Name a command. See: rna --help")
    options.given_first.update(store=store, app=application)
    telemetry.configure()


app.command()(init.init)
app.command()(knowledge.index)
app.command()(knowledge.search)
app.command()(ask.ask)
app.command()(chat.chat)
app.command()(check.check)
app.command()(calibrate.calibrate)
app.command("eval")(evals.evaluate)
app.command()(diagnose.diagnose)
app.command()(replay.replay)
app.command()(replay.fork)
app.command()(backtest.backtest)
episodes.commands.command()(backtest.questions)
app.command()(resume.resume)
app.command()(resume.cancel)
app.command()(status.tools)
app.command()(status.costs)
app.command()(doctor.doctor)
app.command()(models.models)
app.command()(worker.worker)
app.command()(serve.serve)
app.command()(mcp.mcp)
app.add_typer(episodes.commands, name="episodes", no_args_is_help=True)
app.add_typer(resume.escalations, name="escalations", no_args_is_help=True)
app.add_typer(audit_and_memory.audit, name="audit", no_args_is_help=True)
app.add_typer(audit_and_memory.memory, name="memory", no_args_is_help=True)
app.add_typer(serve.keys, name="keys", no_args_is_help=True)
app.add_typer(rollout.commands, name="rollout", no_args_is_help=True)
app.add_typer(status.db, name="db", no_args_is_help=True)


def _explain_usage(error: typer.TyperException) -> None:
    message = error.format_message()
    if type(error).__name__ == "NoArgsIsHelpError":
        say(message)
        return
    command = getattr(getattr(error, "ctx", None), "command_path", "rna")
    message = " ".join(message.split())
    progress(f"rna: {message}{'.' * (message[-1:] not in '.?')} See: {command} --help")


def main() -> None:
    try:
        with command_output():
            sys.exit(app(prog_name="rna", standalone_mode=False))
    except typer.Abort:
        sys.exit(1)
    except typer.TyperException as error:
        _explain_usage(error)
        sys.exit(2)
    except RnaError as error:
        if os.environ.get("RNA_DEBUG"):
            raise
        progress(f"rna: {' '.join(str(error).split())}")
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        progress(f"rna: {error}. Check the path, its permissions and the free space.")
        sys.exit(1)
