"""The agent: wires the seams, and is the one way to run, decide, resume, fork and replay."""

from __future__ import annotations

import asyncio
import copy
import os
from collections.abc import AsyncGenerator, Collection, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, Unpack

from langchain_core.runnables import Runnable, RunnableConfig

from rna.contracts.base import Json
from rna.contracts.budget import Budget, Limits
from rna.contracts.escalation import Choice
from rna.contracts.evidence import Memory
from rna.contracts.principal import Principal
from rna.contracts.result import Result
from rna.contracts.tool import Tool
from rna.contracts.updates import Update
from rna.episodes.deciding import UNSET
from rna.episodes.divergence import Replay
from rna.episodes.journal import Redact
from rna.episodes.store import Store
from rna.errors import InputError
from rna.memory.history import read_messages
from rna.runtime import replaying
from rna.runtime.announcing import Notify
from rna.runtime.blueprint import Blueprint, Changes, fork
from rna.runtime.loop import iterate, wait_for
from rna.runtime.node import as_node
from rna.runtime.runnable import Input, request_of, streamed, traced
from rna.runtime.starting import Submission

if TYPE_CHECKING:
    from pydantic import BaseModel

    from rna.evaluator.base import Evaluator
    from rna.models.chat.client import Model
    from rna.planner.base import Planner
    from rna.reasoner.base import Reasoner
    from rna.tools.policy import Policy


class Agent(Runnable[Input, Result]):
    """Plans, calls tools, has another model check the result, and records all of it.

    One agent can be shared between threads and tasks. ``docs/agent.md`` describes each argument.
    """

    def __init__(
        self,
        model: Model | None = None,
        *,
        evaluator: Model | Evaluator | None = None,
        tools: Iterable[object] = (),
        store: str | os.PathLike[str] | Store | None = None,
        budget: Budget | None = None,
        name: str = "agent",
        instructions: str = "",
        planner: Planner | None = None,
        reasoner: Reasoner | None = None,
        policy: Policy | None = None,
        limits: Limits | None = None,
        memory: Memory | None = None,
        output: type[BaseModel] | None = None,
        audit: float = 0,
        deps: object = None,
        redact: Redact | None = None,
        notify: Notify | None = None,
    ) -> None:
        if not isinstance(tools, Iterable):
            raise InputError("tools= takes a list: tools=[one_tool].")
        self.name = name
        self._owns_store = not isinstance(store, Store)
        self.store = store if isinstance(store, Store) else Store(store)
        self._blueprint = Blueprint(
            model=model,
            evaluator=evaluator,
            planner=planner,
            reasoner=reasoner,
            tools=tuple(tools),
            policy=policy,
            output=output,
            deps=deps,
            redact=redact,
            settings={"name": name, "instructions": instructions, "audit": audit}
            | {"budget": budget, "limits": limits, "memory": memory},
        )
        self._engine = self._blueprint.engine(self.store, notify)
        if notify is None:
            self._blueprint.warn_of_unused_notifiers()

    def run(
        self,
        question: str,
        *,
        principal: Principal | None = None,
        thread: str | None = None,
        episode_id: str | None = None,
        tags: Sequence[str] = (),
        instructions: str = "",
        deps: object = None,
    ) -> Result:
        """Answer one question, or carry out one request, as one recorded episode.

        Args:
            question: What to ask, or to have done.
            principal: Who is asking, with their scopes. By default, anonymous with none.
            thread: The name of the conversation, which rna then keeps. It belongs to the principal.
            episode_id: Makes the call safe to retry: an id that exists returns or continues that
                episode. By default a new id is made.
            tags: Labels by which to find the episode.
            instructions: Added to the agent's own, for this call.
            deps: What tools get as ``context.deps`` in this call, in place of the agent's own.

        Returns:
            The result. Its ``answer`` is None unless its ``status`` is answered.

        Raises:
            InputError: If an argument cannot be used. A model or a tool that fails is a result.
            ConflictError: If ``episode_id`` belongs to another request.
            StoreError: If the store cannot be read or written.

        Example:
            >>> result = agent.run("How long is parental leave?")
            >>> print(result.answer or result.reason)
        """
        request = Submission(question, principal, thread, tags, instructions, deps)
        return wait_for(self._ask(request, episode_id))

    async def arun(
        self,
        question: str,
        *,
        principal: Principal | None = None,
        thread: str | None = None,
        episode_id: str | None = None,
        tags: Sequence[str] = (),
        instructions: str = "",
        deps: object = None,
    ) -> Result:
        """The async form of `run`. Cancelling the task cancels the episode, which is recorded."""
        request = Submission(question, principal, thread, tags, instructions, deps)
        return await self._ask(request, episode_id)

    def chat(
        self,
        messages: str | Sequence[Any],
        *,
        principal: Principal | None = None,
        thread: str | None = None,
        episode_id: str | None = None,
        tags: Sequence[str] = (),
        instructions: str = "",
        deps: object = None,
    ) -> Result:
        """Take one turn of a conversation, as one recorded episode.

        The model calls tools until it has something to say, and its reply is checked before it is
        returned. A plain yes or no to a confirmation that waits in ``thread`` continues the
        episode that asked for it.

        Args:
            messages: The user's text. If the host keeps the history, a list of LangChain or OpenAI
                messages that ends with the user's.
            principal: Who is asking, with their scopes. By default, anonymous with none.
            thread: The name of the conversation, which rna then keeps. It belongs to the principal.
            episode_id: Makes the call safe to retry: an id that exists returns or continues that
                episode. By default a new id is made.
            tags: Labels by which to find the episode.
            instructions: Added to the agent's own, for this call.
            deps: What tools get as ``context.deps`` in this call, in place of the agent's own.

        Returns:
            The result. Its ``reply`` is text that is fit to show, whatever its ``status``.

        Raises:
            InputError: If an argument cannot be used. A model or a tool that fails is a result.
            ConflictError: If ``episode_id`` belongs to another request.
            StoreError: If the store cannot be read or written.

        Example:
            >>> turn = agent.chat("Cancel order W-123.", principal=customer, thread="t-9")
            >>> print(turn.reply)
        """
        text, history = read_messages(messages)
        request = Submission(text, principal, thread, tags, instructions, deps, history)
        return wait_for(self._ask(request, episode_id))

    async def achat(
        self,
        messages: str | Sequence[Any],
        *,
        principal: Principal | None = None,
        thread: str | None = None,
        episode_id: str | None = None,
        tags: Sequence[str] = (),
        instructions: str = "",
        deps: object = None,
    ) -> Result:
        """The async form of `chat`. Cancelling the task cancels the episode, which is recorded."""
        text, history = read_messages(messages)
        request = Submission(text, principal, thread, tags, instructions, deps, history)
        return await self._ask(request, episode_id)

    async def _ask(self, request: Submission, episode_id: str | None) -> Result:
        return await self._engine.run(self._engine.opening(request), episode_id, None, request.deps)

    def invoke(self, input: Input, config: RunnableConfig | None = None, **kwargs: Any) -> Result:
        """Use the agent as a LangChain Runnable.

        Args:
            input: A question or ``{"question": ...}``, which is `run`. A list of messages or
                ``{"messages": ...}`` is `chat`, and so is a question with a ``"history"``.
            config: Its callbacks are used, and its ``configurable`` may hold ``principal``,
                ``thread``, ``episode_id`` and ``tags``.
            **kwargs: The keyword arguments of `run`.
        """
        return wait_for(self.ainvoke(input, config, **kwargs))

    async def ainvoke(
        self, input: Input, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Result:
        """The async form of `invoke`."""
        return await traced(self, self._engine, *request_of(input, config, kwargs), config, None)

    def stream(  # type: ignore[override]
        self, input: Input, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[Update | Result]:
        """Like `invoke`, but it yields updates as they happen and then the `Result`.

        In a turn, each sentence of the reply comes as soon as it is verified, in an update whose
        ``kind`` is ``"sentence"``. Abandoning the stream cancels the episode.

        Example:
            >>> for update in agent.stream({"messages": "Where is my order?"}, thread="t-9"):
            ...     if isinstance(update, Said):
            ...         print(update.text, end="")
        """
        return iterate(self.astream(input, config, **kwargs))

    def astream(  # type: ignore[override]
        self, input: Input, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncGenerator[Update | Result, None]:
        """The async form of `stream`."""
        request = request_of(input, config, kwargs)
        return streamed(lambda listener: traced(self, self._engine, *request, config, listener))

    def decide(
        self,
        escalation_id: str,
        choice: Choice,
        *,
        by: Principal,
        reason: str | None = None,
        args: Mapping[str, Json] | None = None,
        result: Json = UNSET,
        answer: str | None = None,
        claim: str | None = None,
    ) -> Result:
        """Answer an escalation, and carry its episode on.

        An edit takes ``args`` for a step, ``result`` for an unknown outcome, and for an answer
        either a new ``answer`` or the id of a wrong ``claim``.
        """
        edit: dict[str, Any] = {"args": args, "result": result, "answer": answer, "claim": claim}
        return wait_for(self.adecide(escalation_id, choice, by=by, reason=reason, **edit))

    async def adecide(
        self,
        escalation_id: str,
        choice: Choice,
        *,
        by: Principal,
        reason: str | None = None,
        args: Mapping[str, Json] | None = None,
        result: Json = UNSET,
        answer: str | None = None,
        claim: str | None = None,
    ) -> Result:
        given = {"args": args, "answer": answer, "claim": claim}
        edit = {key: value for key, value in given.items() if value is not None}
        edit |= {} if result is UNSET else {"result": result}
        return await self.aresume(
            await self._engine.decide(escalation_id, choice, by, reason, edit)
        )

    def resume(self, episode_id: str, *, deps: object = None) -> Result:
        """Carry an episode on from its record. If another process has it, wait for that one.

        Args:
            episode_id: An episode that was interrupted, or whose decision has been stored.
            deps: Needed if the episode began with its own ``deps=`` in another process.

        Raises:
            NotFoundError: If there is no such episode.
            ChangedError: If this agent asks for other calls than the record holds.
        """
        return wait_for(self.aresume(episode_id, deps=deps))

    async def aresume(self, episode_id: str, *, deps: object = None) -> Result:
        """The async form of `resume`."""
        return await self._engine.resume(episode_id, None, deps)

    def cancel(
        self, episode_id: str, *, by: Principal | None = None, reason: str | None = None
    ) -> Result:
        """End an episode that runs or waits. A write in flight is let finish."""
        return wait_for(self.acancel(episode_id, by=by, reason=reason))

    async def acancel(
        self, episode_id: str, *, by: Principal | None = None, reason: str | None = None
    ) -> Result:
        if not isinstance(by, Principal | None):
            raise InputError("by= takes a Principal: Principal(id=...).")
        return await self._engine.cancel(episode_id, by.id if by else "the application", reason)

    def fork(self, episode_id: str, **changes: Unpack[Changes]) -> Result:
        """Try a change against an episode. Calls that it leaves unchanged are served, for free."""
        return wait_for(self.afork(episode_id, **changes))

    async def afork(self, episode_id: str, **changes: Unpack[Changes]) -> Result:
        return await fork(self._blueprint, self.store, episode_id, changes)

    def replay(self, episode_id: str | os.PathLike[str]) -> Replay:
        """Run today's code against a recorded episode or an export. No model or tool is called."""
        return wait_for(self.areplay(episode_id))

    async def areplay(self, episode_id: str | os.PathLike[str]) -> Replay:
        episode = await self.store._database.run(self.store.load, episode_id)
        engine = self._engine.variant(episode.root.agent.converses)
        assert engine.code is not None
        report = await replaying.replay(episode, (engine.description, engine.code), engine.redact)
        return report.model_copy(update={"result": report.result and engine.typed(report.result)})

    def as_tool(  # type: ignore[override]
        self,
        name: str | None = None,
        description: str | None = None,
        *,
        scopes: Collection[str] = (),
        grant: Collection[str] | None = None,
        approval: bool = False,
    ) -> Tool:
        """As another agent's tool. A caller needs ``scopes``, and passes on at most ``grant``."""
        return self._blueprint.as_tool(self._engine, name, description, scopes, grant, approval)

    def as_node(self, question: str = "question", result: str = "result") -> Runnable[Any, Any]:
        """As a LangGraph node between two keys of its state. An escalation is an interrupt."""
        return as_node(self, self._engine, question, result)

    def _on(self, store: Store) -> Agent:
        """The same agent, recording in another store."""
        moved = copy.copy(self)
        moved.store, moved._engine = store, self._blueprint.engine(store, self._engine.notify)
        return moved

    def close(self) -> None:
        """Wait for episodes that are running, and release the store's connections."""
        wait_for(self.aclose())

    async def aclose(self) -> None:
        while self._engine.drives:  # they may be on other threads' loops, so they cannot be awaited
            await asyncio.sleep(0.01)
        if self._owns_store:
            await asyncio.to_thread(self.store.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
