"""The agent: wires the seams, and is the one way to run, decide, resume, fork and replay."""

from __future__ import annotations

import asyncio
import copy
import os
from collections.abc import AsyncGenerator, Collection, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, Self, Unpack

from langchain_core.runnables import Runnable, RunnableConfig

from rna.contracts.base import Json
from rna.contracts.budget import Budget, Limits
from rna.contracts.escalation import Choice
from rna.contracts.evidence import Memory
from rna.contracts.principal import Principal
from rna.contracts.result import OutputT, Result
from rna.contracts.tool import Tool
from rna.contracts.updates import Update
from rna.episodes import Store, database_of
from rna.episodes.driver import UNSET
from rna.episodes.journal import Redact, Replay
from rna.errors import InputError
from rna.memory import read_messages
from rna.runtime import (
    AgentBuilder,
    Changes,
    Engine,
    Input,
    Notify,
    Submission,
    as_node,
    fork,
    iterate,
    replay_episode,
    request_of,
    streamed,
    traced,
    wait_for,
)

if TYPE_CHECKING:
    from rna.evaluator import Evaluator
    from rna.models.chat import Model
    from rna.planner import Planner
    from rna.reasoner import Reasoner
    from rna.tools import Policy


class Agent(Runnable[Input, Result[OutputT]], Generic[OutputT]):
    """Plans, calls tools, has another model check the result, and records all of it.

    Ask it a question with `run`, or hold a conversation with `chat`. One agent can be shared
    between threads and tasks. It is also a LangChain Runnable.

    Args:
        model: The chat model that plans and writes: ``"provider:model"``, a LangChain chat model
            or a `Chat`. Without one, local models answer from documents.
        evaluator: The model or `Evaluator` that checks the result. It must be another model than
            ``model``. By default it is the local verifier.
        tools: Functions made into tools with `tool`, LangChain tools and retrievers, and what
            ``as_tool()`` returns on a `Knowledge` or another agent.
        store: Where episodes are recorded: a path, a URL or a `Store`. By default it is
            ``$RNA_STORE``, and then ``episodes.db`` under ``$RNA_HOME``.
        budget: What one episode may spend. By default there is no limit.
        name: Tells this agent's episodes from others in the store. Only an agent of the same name
            resumes them.
        instructions: Added to the system prompt. In a conversation, a reply may rest on them.
        planner: Replaces the planner that ``model`` implies.
        reasoner: Replaces the reasoner that ``model`` implies.
        policy: Rules over tools' arguments, on top of their scopes.
        limits: Bounds on an episode's loops and sizes.
        memory: How much of a thread is recalled, and for how long.
        output: A pydantic model that the answer must fit. The result's ``output`` is one of them.
        audit: The share of answers, from 0 to 1, that are set aside for people to label.
        deps: Anything that tools need. They get it as ``context.deps``.
        redact: Given each text before it is recorded, it returns the text to record.
        notify: Called with each escalation that waits for a reviewer.

    Raises:
        InputError: If a model cannot be set up, would check its own answers, or if any other
            argument cannot be used.

    Example:
        >>> agent = Agent("anthropic:claude-sonnet-4-5", tools=[handbook.as_tool()])
        >>> agent.run("How long is parental leave?").answer
        '16 weeks'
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
        output: type[OutputT] | None = None,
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
        self._builder = AgentBuilder(
            model=model,
            evaluator=evaluator,
            planner=planner,
            reasoner=reasoner,
            tools=tuple(tools),
            policy=policy,
            output=output,  # type: ignore[arg-type]
            deps=deps,
            redact=redact,
            settings={"name": name, "instructions": instructions, "audit": audit}
            | {"budget": budget, "limits": limits, "memory": memory},
        )
        self._engine = self._builder.engine(self.store, notify)
        if notify is None:
            self._builder.warn_of_unused_notifiers()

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
    ) -> Result[OutputT]:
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
        return wait_for(self._engine.ask(request, episode_id))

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
    ) -> Result[OutputT]:
        """The async form of `run`. Cancelling the task cancels the episode, which is recorded."""
        request = Submission(question, principal, thread, tags, instructions, deps)
        return await self._engine.ask(request, episode_id)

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
    ) -> Result[OutputT]:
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
        return wait_for(self._engine.ask(request, episode_id))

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
    ) -> Result[OutputT]:
        """The async form of `chat`. Cancelling the task cancels the episode, which is recorded."""
        text, history = read_messages(messages)
        request = Submission(text, principal, thread, tags, instructions, deps, history)
        return await self._engine.ask(request, episode_id)

    def invoke(
        self, input: Input, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Result[OutputT]:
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
    ) -> Result[OutputT]:
        """The async form of `invoke`."""
        return await traced(self, self._engine, *request_of(input, config, kwargs), config, None)

    def stream(  # type: ignore[override]
        self, input: Input, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[Update | Result[OutputT]]:
        """Like `invoke`, but it yields updates as they happen and then the `Result`.

        In a turn, each sentence of the reply comes as soon as it is verified, in an update whose
        ``kind`` is ``"sentence"``. Abandoning the stream cancels the episode.

        Args:
            input: A question for `run`, or messages for `chat`, as in `invoke`.
            config: As in `invoke`.
            **kwargs: The keyword arguments of `run`.

        Example:
            >>> for update in agent.stream({"messages": "Where is my order?"}, thread="t-9"):
            ...     if isinstance(update, Said):
            ...         print(update.text, end="")
        """
        return iterate(self.astream(input, config, **kwargs))

    def astream(  # type: ignore[override]
        self, input: Input, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncGenerator[Update | Result[OutputT], None]:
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
    ) -> Result[OutputT]:
        """Answer an escalation, and carry its episode on until it ends or waits again.

        Args:
            escalation_id: The id of one of a result's ``escalations``.
            choice: ``"approve"``, ``"edit"`` or ``"reject"``.
            by: Who decides. A reviewer needs the scope ``escalations:decide``. A confirmation is
                approved by the requester, who needs none.
            reason: Why, for the record.
            args: To edit a step: the arguments to change.
            result: To edit an unknown outcome: the result that the write really had.
            answer: To edit an answer: the answer to give instead.
            claim: To edit an answer: the id of a wrong claim, which the reasoner then repairs.

        Raises:
            NotFoundError: If there is no such escalation.
            NotAllowedError: If ``by`` may not decide it.
            ConflictError: If it has been decided, or has expired.
            InputError: If the edit does not fit the kind of escalation.

        Example:
            >>> agent.decide(result.escalations[0].id, "edit", by=lead, args={"amount": 100})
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
    ) -> Result[OutputT]:
        """The async form of `decide`."""
        given = {"args": args, "answer": answer, "claim": claim}
        edit = {key: value for key, value in given.items() if value is not None}
        edit |= {} if result is UNSET else {"result": result}
        return await self.aresume(
            await self._engine.decide(escalation_id, choice, by, reason, edit)
        )

    def resume(self, episode_id: str, *, deps: object = None) -> Result[OutputT]:
        """Carry an episode on from its record. If another process has it, wait for that one.

        Args:
            episode_id: An episode that was interrupted, or whose decision has been stored.
            deps: Needed if the episode began with its own ``deps=`` in another process.

        Raises:
            NotFoundError: If there is no such episode.
            ChangedError: If this agent asks for other calls than the record holds.
        """
        return wait_for(self.aresume(episode_id, deps=deps))

    async def aresume(self, episode_id: str, *, deps: object = None) -> Result[OutputT]:
        """The async form of `resume`."""
        return await self._engine.resume(episode_id, None, deps)

    def cancel(
        self, episode_id: str, *, by: Principal | None = None, reason: str | None = None
    ) -> Result[OutputT]:
        """End an episode that runs or waits. A write that has started is allowed to finish.

        Args:
            episode_id: The episode. If it has ended already, its result is returned unchanged.
            by: Who cancels it, for the record.
            reason: Why, for the record.

        Raises:
            NotFoundError: If there is no such episode.
        """
        return wait_for(self.acancel(episode_id, by=by, reason=reason))

    async def acancel(
        self, episode_id: str, *, by: Principal | None = None, reason: str | None = None
    ) -> Result[OutputT]:
        """The async form of `cancel`."""
        if not isinstance(by, Principal | None):
            raise InputError("by= takes a Principal: Principal(id=...).")
        return await self._engine.cancel(episode_id, by.id if by else "the application", reason)

    def fork(self, episode_id: str, **changes: Unpack[Changes]) -> Result[OutputT]:
        """Run an episode again with a change, as a new episode.

        Calls that the change leaves as they were are copied from the record, and cost nothing.

        Args:
            episode_id: The episode to start from.
            **changes: Any of `Changes`. No new write runs unless ``allow_writes`` is true.

        Raises:
            NotFoundError: If there is no such episode.
            InputError: If a change is unknown, or names a step that the episode does not have.

        Example:
            >>> agent.fork(episode_id, at="reason.1", model="openai:gpt-4.1")
        """
        return wait_for(self.afork(episode_id, **changes))

    async def afork(self, episode_id: str, **changes: Unpack[Changes]) -> Result[OutputT]:
        """The async form of `fork`."""
        return await fork(self._builder, self.store, episode_id, changes)

    def replay(self, episode_id: str | os.PathLike[str]) -> Replay:
        """Run this agent's code against a recorded episode. No model or tool is called.

        Args:
            episode_id: An episode in the store, or the path of an export.

        Returns:
            A report that says whether the code did the same, or where it first did not.

        Raises:
            NotFoundError: If there is no such episode.
            IntegrityError: If the record has been altered.
            ErasedError: If its content was erased.
        """
        return wait_for(self.areplay(episode_id))

    async def areplay(self, episode_id: str | os.PathLike[str]) -> Replay:
        """The async form of `replay`."""
        episode = await database_of(self.store).run(self.store.load, episode_id)
        engine = self._engine.variant(episode.root.agent.converses)
        assert engine.code is not None
        report = await replay_episode(episode, (engine.description, engine.code), engine.redact)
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
        """Make this agent a tool of another, in whose record and budget it then runs.

        Args:
            name: The tool's name. By default it is this agent's.
            description: Tells the other agent's planner what to ask of it.
            scopes: What a caller needs in order to use it.
            grant: The most scopes that the caller passes on. By default, all of theirs.
            approval: Whether a reviewer must approve each use.
        """
        return self._builder.as_tool(self._engine, name, description, scopes, grant, approval)

    def as_node(self, question: str = "question", result: str = "result") -> Runnable[Any, Any]:
        """Make this agent a node of a LangGraph graph, where an escalation is an interrupt.

        Args:
            question: The key of the graph's state that holds the question.
            result: The key to which the result is written, as a JSON dict.
        """
        return as_node(self, self._engine, question, result)

    def close(self) -> None:
        """Wait for episodes that are running, and release the store's connections."""
        wait_for(self.aclose())

    async def aclose(self) -> None:
        """The async form of `close`."""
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


# rna's other packages reach an agent's parts through these, which are not part of the public API.


def engine_of(agent: Agent) -> Engine:
    """What starts, resumes and decides the agent's episodes."""
    return agent._engine


def builder_of(agent: Agent) -> AgentBuilder:
    """What the agent was built from, with which it can be built again with a change."""
    return agent._builder


def with_store(agent: Agent, store: Store) -> Agent:
    """The same agent, recording in another store."""
    moved = copy.copy(agent)
    moved.store, moved._engine = store, agent._builder.engine(store, agent._engine.notify)
    return moved
