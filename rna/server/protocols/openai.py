"""OpenAI's chat completions, which most chat front ends and SDKs speak."""

from __future__ import annotations

import json
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Header, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field, StrictBool
from starlette.exceptions import HTTPException

from rna.contracts.base import Frozen, Json
from rna.contracts.result import Result
from rna.contracts.updates import Said
from rna.memory import MAX_MESSAGES
from rna.server.access import Asker, Caller
from rna.server.guard import GuardedRoute
from rna.server.problems import DOCUMENTED, Refusal, refusal_for, refusal_of
from rna.server.protocols.conversations import turn_of
from rna.server.protocols.summary import citations_of, summary_of
from rna.server.responses import HEARTBEAT, Frames
from rna.server.starting import Started, id_for, start

# The agent's own settings hold instead of these. None of them changes what a reply means.
_IGNORED = frozenset(
    [
        "temperature",
        "top_p",
        "top_k",
        "min_p",
        "seed",
        "frequency_penalty",
        "presence_penalty",
        "max_tokens",
        "max_completion_tokens",
        "reasoning_effort",
        "verbosity",
        "service_tier",
        "store",
        "parallel_tool_calls",
        "prompt_cache_key",
        "prompt_cache_retention",
        "safety_identifier",
    ]
)
_ONLY_AS: dict[str, tuple[Json, ...]] = {
    "n": (1,),
    "tool_choice": ("none", "auto"),
    "function_call": ("none", "auto"),
    "response_format": ({"type": "text"},),
    "modalities": (["text"],),
}
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class OpenAIFault(Frozen):
    message: str
    type: str
    param: str | None
    code: str


class OpenAIError(Frozen):
    error: OpenAIFault


class _BadParameter(Refusal):
    def __init__(self, status: int, code: str, param: str, detail: str) -> None:
        super().__init__(status, code, detail)
        self.param = param


def _error(refusal: Refusal) -> str:
    usual = "server_error" if refusal.status >= 500 else "invalid_request_error"
    fault = {
        "message": refusal.problem.detail,
        "type": _TYPES.get(refusal.status, usual),
        "param": getattr(refusal, "param", None),
        "code": refusal.problem.code,
    }
    return json.dumps({"error": fault})


class OpenAIRoute(GuardedRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def reshaped(request: Request) -> Response:
            try:
                return await handle(request)
            except HTTPException as error:  # from the body's parser, or a host's authentication
                return self.refuse(refusal_of(error.status_code, str(error.detail), error.headers))

        return reshaped

    def refuse(self, refusal: Refusal) -> Response:
        status = 400 if refusal.status == 422 else refusal.status
        return Response(_error(refusal), status, refusal.headers, "application/json")


router = APIRouter(route_class=OpenAIRoute, tags=["protocols"])
RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {**about, "model": OpenAIError} for status, about in DOCUMENTED.items()
}


class CompletionRequest(BaseModel):
    """`model` is the agent's name. `metadata.thread` names the conversation, if the client can."""

    model_config = ConfigDict(extra="allow")

    model: str = Field(max_length=256)
    messages: list[dict[str, Json]] = Field(min_length=1, max_length=MAX_MESSAGES)
    stream: StrictBool | None = None
    stream_options: dict[str, Json] | None = None
    user: str | None = Field(default=None, max_length=256)
    metadata: dict[str, str] | None = None

    def require_supported(self) -> None:
        for name, value in (self.model_extra or {}).items():
            unset = value is None or value is False or value in ([], {}, "")
            if not (unset or name in _IGNORED or value in _ONLY_AS.get(name, ())):
                raise _BadParameter(
                    400,
                    "unsupported_parameter",
                    name[:100],
                    f"{name[:100]!r} is not supported: the agent has its own tools, and gives one "
                    "checked reply as text. Leave the parameter out.",
                )


def _described(caller: Caller, name: str) -> dict[str, Json]:
    if name != (own := caller.service.require_agent().name):
        detail = f"There is no model {name[:100]!r}. Use {own!r}, the agent's name."
        raise _BadParameter(404, "model_not_found", "model", detail)
    return {"id": own, "object": "model", "created": 0, "owned_by": "rna"}


@router.get("/models")
def list_models(caller: Asker) -> dict[str, Json]:
    """The agent that this server runs, as OpenAI lists a model."""
    agent = caller.service.agent
    return {"object": "list", "data": [_described(caller, agent.name or "")] if agent else []}


@router.get("/models/{model}")
def get_model(model: str, caller: Asker) -> dict[str, Json]:
    """The agent, if that is its name."""
    return _described(caller, model)


_Label = Annotated[str | None, Header(min_length=1, max_length=256)]
_STREAM = {"content": {"text/event-stream": {"schema": {"type": "string"}}}}


@router.post("/chat/completions", response_model=dict[str, Any], responses={200: _STREAM})
async def complete_chat(
    body: CompletionRequest,
    caller: Asker,
    request: Request,
    idempotency_key: _Label = None,
    x_rna_thread: _Label = None,
) -> Response:
    """Take one turn. The completion's `id` is its episode's, and `rna` holds its status."""
    body.require_supported()
    _described(caller, body.model)
    own_id, thread = id_for(caller, idempotency_key), (body.metadata or {}).get("thread")
    turn = await run_in_threadpool(
        turn_of, caller, body.messages, thread or x_rna_thread, body.user, own_id
    )
    watch = request if idempotency_key is None else None
    started = await start(turn.request, caller, own_id, streamed=bool(body.stream), watch=watch)
    head = {"id": started.episode_id, "created": int(time.time()), "model": body.model}
    if body.stream:
        with_usage = bool((body.stream_options or {}).get("include_usage"))
        return Frames(_chunks(started, head, with_usage))
    result = await started.result()
    message = {"role": "assistant", "content": result.reply, "refusal": None}
    choice = {"index": 0, "message": message, "finish_reason": "stop", "logprobs": None}
    completion = {**head, "object": "chat.completion", "choices": [choice], "usage": _usage(result)}
    return Response(json.dumps(completion | _extras(result)), media_type="application/json")


def _usage(result: Result) -> dict[str, int]:
    cost = result.cost
    return {
        "prompt_tokens": cost.input_tokens,
        "completion_tokens": cost.output_tokens,
        "total_tokens": cost.tokens,
    }


def _extras(result: Result) -> dict[str, Json]:
    sources = dict.fromkeys(each["source"] for each in citations_of(result))
    return {"citations": list(sources), "rna": summary_of(result)}


async def _chunks(started: Started, head: dict[str, Json], with_usage: bool) -> AsyncIterator[str]:
    def chunk(delta: Json, finish: str | None = None, **more: Json) -> str:
        choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
        whole = {**head, "object": "chat.completion.chunk", "choices": choices, **more}
        return f"data: {json.dumps(whole)}\n\n"

    yield chunk({"role": "assistant", "content": ""})
    async for update in started.updates():
        if update is None:
            yield HEARTBEAT
        elif isinstance(update, Said):
            yield chunk({"content": update.text})
    try:
        result = await started.result()
    except Exception as error:
        yield f"data: {_error(refusal_for(error))}\n\n"
        return
    yield chunk({}, "stop", **_extras(result))
    if with_usage:
        yield chunk(None, usage=_usage(result))
    yield "data: [DONE]\n\n"
