"""Tools that were written for something else. One counts as a write until declared otherwise."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rna.contracts.base import Json, checked
from rna.contracts.evidence import Passage
from rna.contracts.tool import Tool, ToolContext, ToolSpec
from rna.errors import CallFailed
from rna.foundation.values import digest
from rna.tools.definitions.functions import from_function
from rna.tools.definitions.sync_calls import alone, in_thread

if TYPE_CHECKING:
    from langchain_core.retrievers import BaseRetriever
    from langchain_core.tools import BaseTool

_LONGEST_NAME = 64
_OPEN_ENDED = frozenset(
    ("additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref", "if")
)


def _usable(name: str) -> str:
    return re.sub(r"[^\w.\-]", "_", name)[:_LONGEST_NAME]


def distinct_names(names: Sequence[str]) -> dict[str, str]:
    """A usable name for each. One that had to change ends in a digest if it would be shared."""
    uses = Counter(map(_usable, names))
    return {
        name: _usable(name)
        if name == _usable(name) or uses[_usable(name)] == 1
        else f"{_usable(name)[: _LONGEST_NAME - 9]}_{digest(name)[:8]}"
        for name in names
    }


def imported_spec(
    name: str, description: str, parameters: Json, terms: Mapping[str, Any]
) -> ToolSpec:
    """Unless ``terms`` say otherwise, it is a write that needs the scope ``tools:NAME``."""
    name = terms.get("name") or _usable(name)
    guarded = {"effect": "write", "scopes": {f"tools:{name}"}}
    if "properties" in parameters and _OPEN_ENDED.isdisjoint(parameters):
        # A misspelt argument would be dropped, and the call made with that argument's default.
        parameters = {**parameters, "additionalProperties": False}
    defaults = {"description": description, "parameters": parameters}
    if terms.get("effect") != "read":
        defaults |= guarded
    return checked(ToolSpec, **{**defaults, **terms, "name": name})


def from_langchain(source: BaseTool, terms: Mapping[str, Any]) -> Tool:
    from langchain_core.utils.function_calling import convert_to_openai_tool

    schema = convert_to_openai_tool(source)["function"].get("parameters", {"type": "object"})
    # Arguments outside the schema could set those that the tool has injected.
    schema = {"additionalProperties": False, **schema}
    runs_in_thread = getattr(source, "func", None) and not getattr(source, "coroutine", None)

    async def invoke(args: dict[str, Json], context: ToolContext[Any]) -> object:
        # Called with a tool call, it says whether an error was turned into its content.
        call = {
            "type": "tool_call",
            "id": context.idempotency_key,
            "name": source.name,
            "args": args,
        }
        message: Any = await (
            in_thread(lambda: source.invoke(call), alone(context))
            if runs_in_thread
            else source.ainvoke(call)
        )
        if getattr(message, "status", None) == "error":
            raise CallFailed(str(message.content))
        return getattr(message, "content", message)

    terms = {"return_direct": source.return_direct, **terms}
    return Tool(imported_spec(source.name, source.description, schema, terms), invoke)


def from_retriever(source: BaseRetriever, terms: Mapping[str, Any]) -> Tool:
    """A retriever can only read. It gives no scores, so rank stands in for one."""

    async def search(query: str) -> list[Passage]:
        """Search the documents for passages about the query."""
        return [
            Passage(
                source=str(document.metadata.get("source") or document.id or f"result {rank}"),
                text=document.page_content,
                score=1 / rank,
                metadata=document.metadata,
            )
            for rank, document in enumerate(await source.ainvoke(query), 1)
        ]

    return from_function(search, {"name": source.name, "hints": {"role": "search"}, **terms})
