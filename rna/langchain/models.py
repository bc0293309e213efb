"""Describes and prices a call to the application's own model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableBinding
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import TypeAdapter

from rna.contracts.base import Json
from rna.contracts.budget import Cost
from rna.contracts.context import Metered
from rna.foundation.values import digest, dumps, to_json
from rna.langchain.messages import as_sent, recordable, restored, stored
from rna.models.chat import (
    Price,
    Usage,
    calls_in,
    charge,
    declared_cap,
    name_of,
    tokens,
    worst_case,
)

ASSUMED_MAX_TOKENS = 4096
"""Reserved for the reply of a model that has no limit of its own. Nothing holds it to that."""
_TOKENS_PER_MESSAGE = 48
_TOKENS_FOR_TOOLS = 600
_MOST_TOOLS = 1000
_definitions: dict[int, tuple[object, str, str, int]] = {}


def _definition(tool: Any) -> tuple[str, str, int]:
    """A tool's name, digest and size. Building its schema is slow, so it is done once."""
    if id(tool) not in _definitions:
        schema: Any = (
            recordable(tool if isinstance(tool, dict) else convert_to_openai_tool(tool)) or {}
        )
        name = schema.get("function", schema).get("name") or schema.get("type") or "unnamed"
        if len(_definitions) > _MOST_TOOLS:
            _definitions.clear()
        _definitions[id(tool)] = (tool, name, digest(schema)[:8], len(dumps(schema).encode()))
    return _definitions[id(tool)][1:]


class ModelCall:
    """``request`` is what the record holds, and ``reserve`` the most that the call should cost."""

    def __init__(self, asked: ModelRequest[Any], price: Price | None) -> None:
        model: Any = asked.model
        settings = dict(asked.model_settings)
        while isinstance(model, RunnableBinding):
            model, settings = model.bound, {**model.kwargs, **settings}
        known = hasattr(model, "_get_ls_params")
        name = name_of(model) if known else f"unknown:{type(model).__name__}"
        self._vendor, _, self._model = name.partition(":")
        self._price = price or getattr(model, "rna_price", None)
        system = [asked.system_message] if asked.system_message else []
        messages = [as_sent(each) for each in (*system, *asked.messages)]
        tools = list(map(_definition, asked.tools))
        self.request: dict[str, Json] = {"model": name, "messages": messages}
        optional = {
            "system": bool(system),
            "tools": {name: version for name, version, _ in tools},
            "tool_choice": recordable(asked.tool_choice),
            "settings": recordable(settings),
        }
        self.request |= {key: value for key, value in optional.items() if value}
        cap = settings.get("max_tokens") or (known and declared_cap(model)) or ASSUMED_MAX_TOKENS
        bound = tokens.upper_bound(dumps(messages), self._model)
        bound += _TOKENS_PER_MESSAGE * len(messages)
        bound += sum(size for *_, size in tools) + _TOKENS_FOR_TOOLS * bool(tools)
        usd = worst_case(Usage(input=bound, output=cap), self._vendor, self._model, self._price)
        self.reserve = Cost(usd=usd, input_tokens=bound, output_tokens=cap, estimated=True)

    def metered(self, response: ModelResponse[Any]) -> Metered:
        """The response as it is recorded, with its cost."""
        said = [each for each in response.result if isinstance(each, AIMessage)]
        message = said[-1] if said else AIMessage("")
        responded = str(message.response_metadata.get("model_name") or self._model)
        reported, text = message.usage_metadata, str(message.text)
        estimated = not (reported and reported.get("input_tokens"))
        if reported and not estimated:
            usage = Usage.reported(reported)
        else:
            read = tokens.estimate(dumps(self.request["messages"]))
            usage = Usage(input=read, output=tokens.estimate(dumps(as_sent(message))))
        usd, rates = (
            charge(usage, self._vendor, responded, self._price)
            or charge(usage, self._vendor, self._model, self._price)
            or (None, None)
        )
        reply = {"text": text, "model": responded, "usage": usage, "price": rates}
        reply |= {"calls": calls_in(message), "messages": list(map(stored, response.result))}
        if response.structured_response is not None:
            reply["structured"] = recordable(response.structured_response)
        cost = Cost(
            usd=usd, input_tokens=usage.input, output_tokens=usage.output, estimated=estimated
        )
        return Metered(reply, cost)


def recorded_response(reply: dict[str, Json], asked: ModelRequest[Any]) -> ModelResponse[Any]:
    structured = to_json(reply.get("structured"))
    schema: Any = getattr(asked.response_format, "schema", asked.response_format)
    if structured is not None and schema is not None and not isinstance(schema, dict):
        structured = TypeAdapter(schema).validate_python(structured)
    return ModelResponse(restored(reply["messages"]), structured)


def last_text(messages: Sequence[Any]) -> str:
    return str(messages[-1].text) if messages else ""
