"""The middleware."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import os
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest
from langchain.agents.middleware.types import OmitFromInput, PrivateStateAttr
from langchain_core.runnables import RunnableConfig
from langgraph.config import get_config
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.pregel import Pregel

from rna.contracts.budget import Budget, Limits
from rna.episodes import Store, database_of
from rna.episodes.journal import Paused, Redact, Replay
from rna.errors import InputError
from rna.langchain.invocation import REPLAY, Invocation, Setup
from rna.langchain.messages import restored
from rna.machine import HostCall, HostedRun
from rna.models.chat import Price
from rna.runtime import (
    Notify,
    OnHost,
    Sessions,
    arun_for_host,
    hosted_engine,
    run_for_host,
    wait_for,
)

if TYPE_CHECKING:
    from rna.evaluator import Evaluator
    from rna.models.chat import Model
    from rna.tools import Policy


class GuardState(AgentState[Any]):
    rna_episode_id: NotRequired[Annotated[str, OmitFromInput]]
    rna_open: NotRequired[Annotated[bool, PrivateStateAttr]]
    rna_known: NotRequired[Annotated[dict[str, Any], PrivateStateAttr]]


class Guard(AgentMiddleware[GuardState, Any]):
    """Middleware that records a ``create_agent`` application, and can gate its tools and replies.

    Each invocation is one episode, whose id is ``rna_episode_id`` in the graph's output. The
    caller is ``config["configurable"]["principal"]``. Put the guard last in ``middleware``, where
    it sees each call as it is really made.

    Args:
        tools: `tool` declarations, which are matched by name to the application's own tools. Once
            they are given, any other tool is denied. Without them, calls are only recorded.
        policy: Rules over the declared tools' arguments, on top of their scopes.
        budget: What one invocation may spend. Each call's cost is reserved before it is made.
        evaluator: The model or `Evaluator` that checks the final reply and the arguments of
            writes. ``ClaimEvaluator()`` is the local verifier. By default nothing is checked.
        advisory: Record the evaluator's verdict on the reply, and let everything through.
        store: Where episodes are recorded: a path, a URL or a `Store`. The default is `Agent`'s.
        name: Tells this application's episodes from others in the store.
        limits: Of these, ``repairs`` and ``decision_seconds`` apply.
        price: The model's price, if genai-prices does not know it.
        redact: Given each text before it is recorded, it returns the text to record.
        notify: Called with each escalation that waits for a reviewer.

    Raises:
        InputError: If an argument cannot be used.

    Example:
        >>> guard = Guard(tools=[tool(refund, scopes={"refunds"}, approval=True)])
        >>> graph = create_agent(model, [refund], middleware=[guard], checkpointer=saver)
    """

    state_schema = GuardState

    def __init__(
        self,
        *,
        tools: Iterable[object] | None = None,
        policy: Policy | None = None,
        budget: Budget | None = None,
        evaluator: Model | Evaluator | None = None,
        advisory: bool = False,
        store: str | os.PathLike[str] | Store | None = None,
        name: str = "langchain",
        limits: Limits | None = None,
        price: Price | None = None,
        redact: Redact | None = None,
        notify: Notify | None = None,
    ) -> None:
        if not isinstance(tools, Iterable | None):
            raise InputError("tools= takes a list: tools=[one_tool].")
        if policy is not None and tools is None:
            raise InputError("A policy rules on declared tools. Pass tools= as well.")
        if advisory and evaluator is None:
            raise InputError("advisory=True needs an evaluator. Pass evaluator=ClaimEvaluator().")
        self._owns_store = not isinstance(store, Store)
        self.store = store if isinstance(store, Store) else Store(store)
        parts = (tools or (), policy, evaluator, redact, notify)
        engine = hosted_engine(
            "langchain.create_agent", self.store, *parts, name=name, budget=budget, limits=limits
        )
        advisory = advisory or getattr(getattr(evaluator, "thresholds", None), "advisory", False)
        terms = {
            "declared": tools is not None,
            "check": evaluator is not None and ("advisory" if advisory else "gating"),
        }
        given = {key: value for key, value in terms.items() if value}
        self._setup = Setup(engine, Sessions(engine), given, price)

    def replay(
        self,
        graph: Pregel[Any, Any, Any, Any],
        episode_id: str | os.PathLike[str],
        *,
        state: Mapping[str, Any] | None = None,
        context: object = None,
    ) -> Replay:
        """Run today's graph against a recorded episode. No guarded model or tool is called.

        Args:
            graph: The agent that has this guard. Its checkpointer is not used.
            episode_id: An episode in the store, or the path of an export.
            state: The input's other keys besides ``messages``, which are not recorded.
            context: The ``context=`` that the graph was invoked with, which is not recorded.

        Returns:
            A report that says whether the graph did the same, or where it first did not.

        Raises:
            InputError: If the graph does not have this guard, or no guard recorded the episode.
        """
        return run_for_host(
            functools.partial(self._replay, graph, episode_id, state, context, False)
        )

    async def areplay(
        self,
        graph: Pregel[Any, Any, Any, Any],
        episode_id: str | os.PathLike[str],
        *,
        state: Mapping[str, Any] | None = None,
        context: object = None,
    ) -> Replay:
        """The async form of `replay`."""
        work = functools.partial(self._replay, graph, episode_id, state, context, True)
        report: Replay = await arun_for_host(work)
        return report

    async def _replay(
        self,
        graph: Any,
        episode_id: str | os.PathLike[str],
        state: Mapping[str, Any] | None,
        context: object,
        is_async: bool,
        on_host: OnHost,
    ) -> Replay:
        node = getattr(graph, "nodes", {}).get(f"{self.name}.before_agent")
        if (
            getattr(getattr(getattr(node, "bound", None), "func", None), "__self__", None)
            is not self
        ):
            raise InputError("The graph does not have this guard. Pass the one that it is in.")
        episode = await database_of(self.store).run(self.store.load, episode_id)
        if (host := episode.record.start.get("host")) is None:
            raise InputError(f"No guard recorded {episode.id}. Replay it with: agent.replay(id)")
        graph = graph.copy({"checkpointer": None})
        invoke = graph.ainvoke if is_async else graph.invoke

        async def ask(run: HostedRun) -> None:
            given = {REPLAY: run, "principal": episode.principal, "thread_id": episode.thread}
            config: RunnableConfig = {"configurable": given}
            first = {**(state or {}), "messages": restored(host["messages"])}
            try:
                await on_host(lambda: invoke(first, config, context=context))
            except Paused:
                pass
            except Exception as error:
                if run.journal.stopped is None and episode.status != "failed":
                    raise
                reason = episode.result and episode.result.reason
                with contextlib.suppress(Paused):
                    await run.ask(HostCall("end", "error", {"error": reason or str(error)}))

        report: Replay = await self._setup.sessions.replay(episode, ask)
        return report

    def close(self) -> None:
        """Let go of episodes that were left unfinished, and release the store's connections."""
        wait_for(self._setup.sessions.close())
        if self._owns_store:
            self.store.close()

    async def aclose(self) -> None:
        """The async form of `close`."""
        await asyncio.to_thread(self.close)

    def _invocation(self, state: Any) -> Invocation:
        return Invocation(self._setup, state, get_config())

    def before_agent(self, state: GuardState, runtime: Any) -> dict[str, Any]:
        """Begin the episode. LangChain calls this.

        Args:
            state: The graph's state.
            runtime: Not used.
        """
        return run_for_host(self._invocation(state).begin)

    async def abefore_agent(self, state: GuardState, runtime: Any) -> dict[str, Any]:
        """The async form of `before_agent`."""
        return await arun_for_host(self._invocation(state).begin)

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[..., Any]) -> Any:
        """Reserve, record and check one call to the model. LangChain calls this.

        Args:
            request: The call.
            handler: Makes it.
        """
        call = self._invocation(request.state).call_model
        return run_for_host(functools.partial(call, request, handler))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[..., Any]
    ) -> Any:
        """The async form of `wrap_model_call`."""
        call = self._invocation(request.state).call_model
        return await arun_for_host(functools.partial(call, request, handler))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        """Permit, reserve and record one call to a tool. LangChain calls this.

        Args:
            request: The call.
            handler: Makes it.
        """
        call = self._invocation(request.state).call_tool
        return run_for_host(functools.partial(call, request, handler))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        """The async form of `wrap_tool_call`."""
        call = self._invocation(request.state).call_tool
        return await arun_for_host(functools.partial(call, request, handler))

    def after_agent(self, state: GuardState, runtime: Any) -> dict[str, Any]:
        """End the episode. LangChain calls this.

        Args:
            state: The graph's state.
            runtime: Not used.
        """
        return run_for_host(self._invocation(state).end)

    async def aafter_agent(self, state: GuardState, runtime: Any) -> dict[str, Any]:
        """The async form of `after_agent`."""
        return await arun_for_host(self._invocation(state).end)
