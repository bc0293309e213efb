"""Submits episodes to a Temporal task queue, and wakes them. Only ids are sent."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import logging
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from rna.agent import engine_of
from rna.contracts.base import Json
from rna.contracts.escalation import Choice
from rna.contracts.principal import Principal
from rna.contracts.result import Result
from rna.episodes import database_of, inbox_of
from rna.episodes.driver import UNSET
from rna.episodes.storage import RUNNING
from rna.errors import InputError, RnaError, import_extra
from rna.runtime import Submission

if TYPE_CHECKING:
    from temporalio.client import Client

    from rna.agent import Agent

log = logging.getLogger("rna")
_SECONDS = 10


class QueueError(RnaError):
    """Temporal cannot be reached, or refused a request."""


class Queue:
    """One agent's Temporal task queue. It connects on first use.

    Temporal's own settings (``TEMPORAL_ADDRESS`` and the like) give the defaults, TLS and an API
    key. Without them, the queue uses a development server on this machine.

    Args:
        address: The server, as ``host:port``.
        task_queue: The name of the queue that the agent's workers take from.
        namespace: The Temporal namespace.
    """

    def __init__(
        self, address: str | None = None, *, task_queue: str = "rna", namespace: str | None = None
    ) -> None:
        config = import_extra("temporalio.envconfig", "temporal", "A Temporal task queue")
        if not task_queue.strip():
            raise InputError("The task queue has no name. Give one, or leave it out.")
        try:
            self._settings: dict[str, Any] = config.ClientConfig.load_client_connect_config()
        except RuntimeError as error:
            raise InputError(f"Temporal's settings cannot be read: {error}") from error
        self.address: str = address or self._settings.get("target_host") or "localhost:7233"
        self.namespace: str = namespace or self._settings.get("namespace") or "default"
        self._settings.update(target_host=self.address, namespace=self.namespace)
        self.task_queue = task_queue
        self._client: Client | None = None

    async def submit(
        self,
        agent: Agent,
        question: str,
        *,
        principal: Principal | None = None,
        thread: str | None = None,
        episode_id: str | None = None,
        tags: Sequence[str] = (),
    ) -> str:
        """Record a question for a worker to run, and return the episode's id.

        If this returns, the episode will run. Submitting one id twice runs it once.

        Args:
            agent: The agent that the queue's workers run.
            question: What to ask.
            principal: Who is asking, with their scopes and tenant.
            thread: The conversation that this belongs to.
            episode_id: The id to give the episode. By default a new one is made.
            tags: Labels by which the episode can be found.
        """
        return await self._submit(agent, Submission(question, principal, thread, tags), episode_id)

    async def chat(
        self,
        agent: Agent,
        messages: str | Sequence[Any],
        *,
        principal: Principal | None = None,
        thread: str | None = None,
        episode_id: str | None = None,
        tags: Sequence[str] = (),
        instructions: str = "",
    ) -> str:
        """Record one turn of a conversation for a worker to take.

        Args:
            agent: The agent that the queue's workers run.
            messages: The user's text, or a list of messages that ends with the user's.
            principal: Who is asking, with their scopes and tenant.
            thread: The conversation that this belongs to.
            episode_id: The id to give the episode. By default a new one is made.
            tags: Labels by which the episode can be found.
            instructions: Text that is added to the agent's instructions for this turn.

        Returns:
            The id to pass to `result`. For a plain yes or no to a confirmation, that is the id of
            the episode that asked for it, and not ``episode_id``.
        """
        request = Submission.turn(
            messages, principal=principal, thread=thread, tags=tags, instructions=instructions
        )
        return await self._submit(agent, request, episode_id)

    async def _submit(self, agent: Agent, request: Submission, episode_id: str | None) -> str:
        start = engine_of(agent).opening(request)
        await self.connect()
        asleep = await database_of(agent.store).run(_awaiting_confirmation, agent, request)
        episode_id = await engine_of(agent).submit(start, episode_id)
        await self._tell(episode_id, signal=episode_id in asleep)
        # The message withdrew these, and their workflows would otherwise sleep on.
        for withdrawn in asleep - {episode_id}:
            await self._tell(withdrawn, signal=True)
        return episode_id

    async def decide(
        self,
        agent: Agent,
        escalation_id: str,
        choice: Choice,
        *,
        by: Principal,
        reason: str | None = None,
        args: Mapping[str, Json] | None = None,
        result: Json = UNSET,
        answer: str | None = None,
        claim: str | None = None,
    ) -> str:
        """Decide an escalation as `Agent.decide` does, and have a worker carry the episode on.

        Args:
            agent: The agent that the queue's workers run.
            escalation_id: The escalation to decide.
            choice: ``"approve"``, ``"edit"`` or ``"reject"``.
            by: Who decides.
            reason: Why, for the record.
            args: With ``edit``, the arguments that the tool is to be called with.
            result: With ``edit``, what a call whose outcome was unknown returned.
            answer: With ``edit``, the answer to give in place of the draft.
            claim: With ``edit``, the id of a wrong claim, which the reasoner then repairs.

        Returns:
            The episode's id, to pass to `result`.
        """
        given = {"args": args, "answer": answer, "claim": claim}
        edit = {key: value for key, value in given.items() if value is not None}
        edit |= {} if result is UNSET else {"result": result}
        episode_id = await engine_of(agent).decide(escalation_id, choice, by, reason, edit)
        await self._tell(episode_id, signal=True)
        return episode_id

    async def result(self, agent: Agent, episode_id: str) -> Result:
        """Wait until an episode ends or escalates. To stop waiting leaves it running.

        Args:
            agent: The agent whose store holds the episode.
            episode_id: What `submit`, `chat` or `decide` returned.
        """
        run, store, pause = database_of(agent.store).run, agent.store, 0.02
        while True:
            if (await run(store.summary, episode_id)).status != RUNNING:
                result = (await run(store.get, episode_id)).result
                if result is not None:
                    return result
            await asyncio.sleep(pause := min(0.5, pause * 1.5))

    async def wake(self, episode_id: str) -> None:
        """Have a worker look at an episode now, starting its workflow if it has none.

        Args:
            episode_id: The episode to look at.
        """
        await self._start(episode_id, signal=True)

    async def connect(self) -> Client:
        """Raises `QueueError` unless the server answers and has the namespace."""
        from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
        from temporalio.client import Client
        from temporalio.service import RPCError

        if self._client is None:
            _log_through_python()
            try:
                async with asyncio.timeout(_SECONDS):
                    client = await Client.connect(**self._settings)
                    asked = DescribeNamespaceRequest(namespace=self.namespace)
                    await client.workflow_service.describe_namespace(asked)
            except RPCError as error:
                raise self._error(str(error)) from error
            except (RuntimeError, ValueError, TimeoutError) as error:
                raise self._error("no connection could be made") from error
            self._client = client
        return self._client

    def __repr__(self) -> str:
        return f"Queue({self.address!r}, task_queue={self.task_queue!r})"

    async def _tell(self, episode_id: str, *, signal: bool) -> None:
        """It is already in the store. An error would have the caller ask a second time."""
        try:
            await self._start(episode_id, signal=signal)
        except QueueError as error:
            log.warning("Episode %s waits for a worker to find it. %s", episode_id, error)

    async def _start(self, episode_id: str, *, signal: bool) -> None:
        from temporalio.common import WorkflowIDConflictPolicy
        from temporalio.service import RPCError

        from rna.temporal.workflow import WAKE, WORKFLOW

        client = await self.connect()
        try:
            await client.start_workflow(
                WORKFLOW,
                episode_id,
                # With the queue's name, so that a workflow on the wrong queue blocks no other.
                id=f"{self.task_queue}/{episode_id}",
                task_queue=self.task_queue,
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                start_signal=WAKE if signal else None,
                rpc_timeout=timedelta(seconds=_SECONDS),
            )
        except RPCError as error:
            raise self._error(str(error)) from error

    def _error(self, cause: str) -> QueueError:
        return QueueError(
            f"Temporal at {self.address} cannot be used: {cause.rstrip('.')}. Check the address "
            "and the namespace. For a local server, run: temporal server start-dev"
        )


def _awaiting_confirmation(agent: Agent, request: Submission) -> set[str]:
    """The episodes of a turn's thread that its message may decide."""
    if request.history is None or request.thread is None:
        return set()
    name, principal = engine_of(agent).description.name, request.principal or Principal()
    asked = inbox_of(agent.store).confirmations(name, principal, request.thread)
    return {each.episode_id for each in asked if each.state == "pending"}


@functools.cache
def _log_through_python() -> None:
    """The SDK's core prints its warnings to stdout, which is where a command's JSON goes."""
    from temporalio import runtime

    forwarding = runtime.LogForwardingConfig(logging.getLogger("temporalio"))
    logs = runtime.LoggingConfig(runtime.LoggingConfig.default.filter, forwarding)
    with contextlib.suppress(RuntimeError):  # the application has a runtime of its own
        runtime.Runtime.set_default(
            runtime.Runtime(telemetry=runtime.TelemetryConfig(logging=logs))
        )


async def enqueue(queue: Queue, agent: Agent, request: Submission, episode_id: str | None) -> str:
    """For the server, which has read the request already. It is not part of the public API."""
    return await queue._submit(agent, request, episode_id)
