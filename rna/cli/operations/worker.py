"""``rna worker``."""

from __future__ import annotations

import contextlib
import signal
from typing import TYPE_CHECKING, Annotated

import typer

from rna.cli.options import AppOption, StoreOption, app_named, load_agent
from rna.cli.output import JsonFlag, emit, progress, say
from rna.errors import InputError

if TYPE_CHECKING:
    from rna.contracts.result import Result


def worker(
    app: AppOption = None,
    temporal: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Default: $TEMPORAL_ADDRESS, or localhost:7233."),
    ] = None,
    task_queue: Annotated[str, typer.Option(help="Give each agent its own.")] = "rna",
    namespace: Annotated[str | None, typer.Option(help="Temporal's namespace.")] = None,
    concurrency: Annotated[int, typer.Option(min=1, help="Episodes at a time.")] = 16,
    grace: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="For episodes to finish at shutdown.")
    ] = 25,
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Take episodes from a Temporal task queue, and print a line for each, until stopped."""
    import asyncio

    from rna.temporal import Queue, Worker

    if (named := app_named(app)) is None:
        raise InputError("A worker runs your agent. Name it: rna worker --app module:agent")
    queue = Queue(temporal, task_queue=task_queue, namespace=namespace)
    agent = load_agent(named, store)

    def report(result: Result) -> None:
        if as_json:
            emit({"episode_id": result.episode_id, "status": result.status})
        else:
            say(f"{result.episode_id}: {result.status}")

    async def work() -> None:
        await queue.connect()
        taking = Worker(agent, queue, concurrency=concurrency, grace=grace, report=report)
        running, loop = asyncio.create_task(taking.run()), asyncio.get_running_loop()

        def stop() -> None:
            if not running.cancelling():
                progress(f"Stopping. Episodes have {grace:g} s to finish; signal again to hurry.")
            running.cancel()

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop))
        progress(f"Taking episodes of {agent.name} from {task_queue} at {queue.address}.")
        with contextlib.suppress(asyncio.CancelledError):
            await running

    with agent:
        asyncio.run(work())
