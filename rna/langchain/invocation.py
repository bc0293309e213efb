"""What a guard does in each hook of one invocation. All of it runs on rna's background loop."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command

from rna.contracts.base import Json
from rna.contracts.principal import Principal
from rna.contracts.tool import ToolContext
from rna.episodes.journal import Record, Waiting, redactor
from rna.errors import CallFailed, ErasedError, NotFoundError
from rna.foundation.values import digest, to_json
from rna.langchain import messages
from rna.langchain.decisions import wait_for_decision
from rna.langchain.models import ModelCall, last_text, recorded_response
from rna.langchain.trust import Thread
from rna.machine import HostCall, HostedRun
from rna.models.chat import Price, classified
from rna.runtime import MAX_QUESTION, Engine, OnHost, Sessions, Submission

EPISODE = "rna_episode_id"
KNOWN = "rna_known"
OPEN = "rna_open"
REPLAY = "__rna_replay"


@dataclass(frozen=True)
class Setup:
    """What all the invocations of one guard share. ``terms`` is recorded with each episode."""

    engine: Engine
    sessions: Sessions
    terms: Mapping[str, Json]
    price: Price | None


class Invocation:
    def __init__(self, setup: Setup, state: Mapping[str, Any], config: RunnableConfig) -> None:
        self._setup, self._state, self._given = setup, state, config.get("configurable", {})
        self._step = config.get("metadata", {}).get("langgraph_step")
        self._replay: HostedRun | None = self._given.get(REPLAY)
        # A thread that was waiting before the guard was added has no episode in its state.
        first = next((m.id for m in reversed(state["messages"]) if m.type == "human"), None)
        self._id: str = state.get(EPISODE) or self._episode_id(first)
        # LangGraph counts afresh each time that it runs a node, so this tells a retry by other
        # middleware from the same call after a crash.
        self._number = self._given["__pregel_scratchpad"].call_counter()

    def _episode_id(self, place: object) -> str:
        name, thread = self._setup.engine.description.name, str(self._given.get("thread_id"))
        return f"lc-{digest([name, thread, place])[:32]}"

    def _thread(self, after: Record | None) -> Thread:
        redact = redactor(self._setup.engine.redact)
        thread = Thread(self._state["messages"], self._state.get(KNOWN, {}), redact)
        return thread if after is None else dataclasses.replace(thread, known=thread.learn(after))

    def _opening(self, follows: Record | None) -> dict[str, Json]:
        engine, terms, said = self._setup.engine, self._setup.terms, self._state["messages"]
        last = max((at for at, each in enumerate(said) if each.type == "human"), default=None)
        question = "" if last is None else str(said[last].text)[:MAX_QUESTION].strip()
        history = self._thread(follows).history(last) if terms else []
        thread = self._given.get("thread_id")
        principal = self._given.get("principal")
        start = engine.opening(
            Submission(
                question or "(no text)",
                Principal.model_validate(principal) if isinstance(principal, dict) else principal,
                None if thread is None else str(thread),
                self._given.get("tags", ()),
                history=history,
            )
        )
        given = redactor(engine.redact)(list(map(messages.stored, said)))
        return start | {"host": {**terms, "messages": given}}

    async def _ask(self, call: HostCall) -> tuple[dict[str, Json], Record]:
        if (run := self._replay) is None:
            return await self._setup.sessions.ask(self._id, call, self._opening)
        answer = await run.ask(dataclasses.replace(call, key=run.recorded_key(call)))
        return answer, run.journal.record

    async def begin(self, _: OnHost) -> dict[str, Any]:
        episode_id, update = self._episode_id(self._given["checkpoint_ns"]), {}
        if self._replay is None:
            unfinished = await self._left_behind() if self._state.get(OPEN) else None
            update = {KNOWN: self._thread(unfinished).known} if unfinished else {}
            await self._setup.sessions.begin(episode_id, self._opening(unfinished))
        return {EPISODE: episode_id, OPEN: True, **update}

    async def _left_behind(self) -> Record | None:
        """Ends the thread's last episode, so that nobody approves what it no longer waits for."""
        engine = self._setup.engine
        with contextlib.suppress(NotFoundError, ErasedError):
            if await self._setup.sessions.let_go(self._id):
                await engine.cancel(self._id, "rna", "the conversation went on without it")
            return (await engine.episode(self._id)).record
        return None

    async def end(self, _: OnHost, reply: str | None = None) -> dict[str, Any]:
        request = {"reply": last_text(self._state["messages"]) if reply is None else reply}
        _answer, record = await self._ask(HostCall("end", "end", request))
        return {OPEN: False, KNOWN: self._thread(record).known if self._setup.terms else {}}

    async def call_model(
        self, request: ModelRequest[Any], handler: Callable[..., Any], on_host: OnHost
    ) -> ModelResponse[Any]:
        """Asks again with the evaluator's findings for as long as the reply may be repaired."""
        if self._setup.terms.get("check") == "gating":
            handler = functools.partial(_without_streaming, handler)
        while True:
            answer, response = await self._one_model_call(request, handler, on_host)
            if "text" in answer:
                return ModelResponse([AIMessage(answer["text"])])
            if "error" in answer:  # it failed in another process, or in a crash
                continue
            response = response or recorded_response(answer["reply"], request)
            if "repair" not in answer:
                return response
            more: list[Any] = [*response.result, HumanMessage(answer["repair"])]
            request = request.override(messages=[*request.messages, *more])

    async def _one_model_call(
        self, request: ModelRequest[Any], handler: Callable[..., Any], on_host: OnHost
    ) -> tuple[dict[str, Json], ModelResponse[Any] | None]:
        described = ModelCall(request, self._setup.price)
        outcomes: list[Any] = [None]

        async def perform() -> object:
            try:
                outcomes.append(await on_host(lambda: handler(request)))
            except Exception as error:
                outcomes.append(error)
                raise classified(error) from error
            return described.metered(outcomes[-1])

        key = digest([self._step, self._number, described.request])[:24]
        answer, _ = await self._ask(
            HostCall("model", key, described.request, perform, described.reserve)
        )
        if "error" in answer and isinstance(outcomes[-1], Exception):
            raise await self._failed(outcomes[-1])
        if "error" in answer and (self._replay or outcomes[-1]):
            raise await self._failed(CallFailed(answer["error"]))
        return answer, outcomes[-1]

    async def _failed(self, error: Exception) -> Exception:
        if not isinstance(error, GraphBubbleUp):
            await self._setup.sessions.note_failure(self._id, error)
        return error

    async def call_tool(
        self, request: ToolCallRequest, handler: Callable[..., Any], on_host: OnHost
    ) -> Any:
        asked, outcomes = request.tool_call, list[Any]([None])
        call_id, remarks = asked["id"] or "", dict[str, Json]()
        redact = redactor(self._setup.engine.redact)

        async def perform(args: dict[str, Json], context: ToolContext[Any]) -> object:
            final, config = request, request.runtime.config
            if self._setup.terms.get("declared"):
                # The policy ruled on the real values, and only the record hides them.
                real = {k: v for k, v in asked["args"].items() if args.get(k) == redact(v) != v}
                final = request.override(tool_call={**asked, "args": args | real})
            key = {"idempotency_key": context.idempotency_key}
            config["configurable"] = {**config.get("configurable", {}), **key}
            remarks.clear()
            outcomes.append(None)
            try:
                outcomes.append(response := await on_host(lambda: handler(final)))
            except Exception as error:
                outcomes.append(error)
                remarks.update(raised=True, interrupted=isinstance(error, GraphBubbleUp))
                raise
            if isinstance(response, ToolMessage) and response.status == "error":
                remarks["message"] = {"content": to_json(response.content), "status": "error"}
                raise CallFailed(str(response.text))
            return messages.result_of(response, call_id)

        described = {
            "id": call_id,
            "name": asked["name"],
            "args": messages.recordable(asked["args"]) or {},
        }
        if not self._setup.terms.get("declared"):
            described = redact(described)
        spoken = sum(isinstance(each, AIMessage) for each in self._state["messages"])
        key = digest([spoken, self._number, described])[:24]
        error = None
        while True:
            try:
                answer, _ = await self._ask(
                    HostCall("tool", key, described, perform, None, remarks)
                )
                break
            except Waiting as waiting:
                if self._replay:
                    raise
                outcomes.append(None)
                remarks.clear()
                error = await wait_for_decision(self._setup.engine, waiting, error, on_host)
        if answer.get("raised"):
            raised = outcomes[-1] if isinstance(outcomes[-1], Exception) else None
            raise await self._failed(raised or CallFailed(answer["reason"]))
        # A guard that only records passes on even a result that is too large to record.
        own = answer["status"] == "succeeded" or not self._setup.terms.get("declared")
        response = outcomes[-1] if own and not isinstance(outcomes[-1], Exception) else None
        response = response or messages.response_of(answer, asked["name"], call_id)
        if isinstance(response, Command) and response.graph == Command.PARENT:
            await self.end(on_host, "")  # the agent hands over, and its last hook never runs
        return response


def _without_streaming(handler: Callable[..., Any], request: ModelRequest[Any]) -> Any:
    """LangGraph would stream the model's tokens to the client before they are checked."""

    def hide() -> Any:
        config = var_child_runnable_config.get() or {}
        tags = [*config.get("tags", ()), "nostream"]
        return var_child_runnable_config.set({**config, "tags": tags})

    async def awaited(work: Any) -> Any:
        hide()  # in a task of its own, so nothing needs to be put back
        return await work

    token = hide()
    try:
        result = handler(request)
    finally:
        var_child_runnable_config.reset(token)
    return awaited(result) if inspect.isawaitable(result) else result
