"""Searching and reading as tools. Their ``hints`` tell planners which is which."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from pydantic import BaseModel, Field, ValidationError, field_validator

from rna.contracts.base import Frozen, Json, problems_of
from rna.contracts.context import Context
from rna.contracts.evidence import Passage, Retrieval
from rna.contracts.tool import Tool, ToolContext, ToolSpec
from rna.errors import InputError
from rna.knowledge.search.filters import OPERATORS, compile_filter
from rna.knowledge.whole_documents.chat_reader import ChatDocumentReader
from rna.knowledge.whole_documents.reader import (
    DocumentReader,
    LocalDocumentReader,
    Whole,
    read_all,
)
from rna.models.chat import Chat

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

Mode: TypeAlias = Literal["search", "read", "hybrid"]
Model: TypeAlias = "str | BaseChatModel | Chat"

MOST_DOCUMENTS = 1000
"""Read whole in one step."""

_NAMES = {"search": "search", "read": "read", "hybrid": "search_and_read"}
_DESCRIPTIONS = {
    "search": "Search the documents for passages. Cheap. Ask for one fact per query.",
    "read": (
        "Have a model read every document whole, and return the passages that matter. One model "
        "call or more per document. For questions that span documents or that search misses."
    ),
    "hybrid": (
        "Search for the k likeliest documents, then have a model read each whole. One model call "
        "or more per document. For long documents whose relevant parts lie far apart."
    ),
}
# It gives no example, because a small model copies one into its own calls.
_FILTER = (
    "Leave this out unless the request names a metadata field. It maps a field's name to a value, "
    f"or to an operator ({', '.join(OPERATORS)}) and a value. Combine with and, or, not."
)


class Query(Frozen):
    query: str = Field(min_length=1, description="A question, or words to look for.")
    where: dict[str, Json] | None = Field(default=None, description=_FILTER)

    @field_validator("where")
    @classmethod
    def _understood(cls, where: dict[str, Json] | None) -> dict[str, Json] | None:
        compile_filter(where or {})
        return where


class TopQuery(Query):
    k: int = Field(default=5, ge=1, le=50, description="How many to return.")
    follow: str | None = Field(
        default=None,
        description=(
            "For a second hop: the text of a passage that answers part of the query. Finds what "
            "that passage's names lead to, on the part that it leaves open."
        ),
    )


class Loaded(Frozen):
    documents: tuple[Whole, ...] = ()
    problems: tuple[str, ...] = ()


def spec_for(
    mode: Mode,
    name: str | None,
    description: str | None,
    scopes: Iterable[str],
    size: tuple[int, int] | None = None,
    *,
    indexed: bool = True,
) -> ToolSpec:
    """``size`` is documents and characters, by which a planner judges what reading would cost."""
    if mode not in _NAMES:
        raise InputError(f"The mode {mode!r} is unknown. Use search, read or hybrid.")
    hints: dict[str, Json] = {"role": mode, "indexed": indexed}
    about = [description, _DESCRIPTIONS[mode]]
    if size is not None:
        # Rounded up to a power of two, so that an edit seldom changes what episodes record.
        documents, tokens = (1 << max(n - 1, 0).bit_length() for n in (size[0], size[1] // 4))
        hints |= {"documents": documents, "tokens": tokens}
        about.append(f"There are up to {documents} documents, of up to {tokens} tokens in all.")
    return ToolSpec(
        name=name or _NAMES[mode],
        description=" ".join(filter(None, about)),
        parameters=_arguments(mode).model_json_schema(),
        scopes=frozenset([scopes] if isinstance(scopes, str) else scopes),
        returns="passages",
        composite=mode != "search",
        hints=hints,
        revision=2,
    )


def search_tool(
    spec: ToolSpec, search: Callable[[TopQuery, ToolContext[Any]], list[Passage]]
) -> Tool:
    async def invoke(args: dict[str, Json], context: ToolContext[Any]) -> list[Passage]:
        return await asyncio.to_thread(search, TopQuery.model_validate(args), context)

    return Tool(spec, invoke, _validator(TopQuery))


def reading_tool(
    spec: ToolSpec,
    load: Callable[[TopQuery, ToolContext[Any]], Awaitable[Loaded]],
    *,
    model: Model | None,
    schema: type[BaseModel] | None,
    concurrency: int,
    window: int | None,
) -> Tool:
    if concurrency < 1:
        raise InputError(f"concurrency is {concurrency}. Give at least 1.")
    if model is None and schema is not None:
        raise InputError("Extracting fields needs a chat model. Pass model= with schema=.")
    reader: DocumentReader = (
        LocalDocumentReader()
        if model is None
        else ChatDocumentReader(Chat.of(model), schema, window)
    )

    async def invoke(args: dict[str, Json], context: ToolContext[Any]) -> Retrieval:
        asked = TopQuery.model_validate(args)
        loaded = await load(asked, context)
        check_count(len(loaded.documents))
        found = await read_all(context.record, reader, asked.query, loaded.documents, concurrency)
        return Retrieval(passages=found.passages, problems=(*loaded.problems, *found.problems))

    derived = spec.model_copy(update={"derived": schema is not None})
    return Tool(derived, invoke, _validator(_arguments(spec.hints["role"])))


async def recorded_read(
    context: Context, key: str, request: Json, work: Callable[[], object]
) -> Json:
    """Blocking work on files or an index, as a free call in the record."""
    return await context.call(
        key, request, lambda: asyncio.to_thread(work), name="documents", kind="read"
    )


def check_count(documents: int) -> None:
    if documents > MOST_DOCUMENTS:
        raise InputError(
            f"Over {MOST_DOCUMENTS} documents would be read whole. "
            "Narrow them with a filter, or use the hybrid mode."
        )


def _arguments(mode: Mode) -> type[Query]:
    return Query if mode == "read" else TopQuery


def _validator(shape: type[Query]) -> Callable[[Mapping[str, Json]], dict[str, Json]]:
    def validate(args: Mapping[str, Json]) -> dict[str, Json]:
        try:
            return shape.model_validate(args).model_dump(mode="json", exclude_none=True)
        except ValidationError as error:
            raise ValueError(problems_of(error)) from error

    return validate
