"""LangChain documents that are added to an index directly, with no file behind them."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from typing import Any

from rna.contracts.base import Json
from rna.errors import InputError
from rna.knowledge.documents import Document
from rna.knowledge.origins import GIVEN, Origin, listed
from rna.knowledge.readers.converters import from_langchain
from rna.knowledge.readers.encodings import clean


def sort_out(
    arguments: Iterable[Any], options: dict[str, Json]
) -> tuple[list[str], dict[Origin, list[Document]]]:
    """Return the locations among the arguments, and the documents grouped by what they replace."""
    from langchain_core.documents import Document as LangChainDocument

    places: list[Any] = []
    given: dict[Origin, list[Document]] = {}
    for argument in arguments:
        is_one = isinstance(argument, str | LangChainDocument) or not isinstance(argument, Iterable)
        for each in [argument] if is_one else argument:
            if not isinstance(each, LangChainDocument):
                places.append(each)
                continue
            digest = hashlib.sha256(clean(each.page_content).encode()).hexdigest()[:16]
            source = clean(str(each.metadata.get("source") or each.id or digest))
            # One tenant's document never replaces another's, even under the same name.
            tenant = (each.metadata | options.get("metadata", {})).get("tenant")
            origin = Origin(f"{key_prefix(source)}{tenant!a}\t{each.id!a}", source)
            given.setdefault(origin, []).append(from_langchain(each))
    if not places and not given:
        raise InputError("No documents were named. Give a file, a folder, a glob or a URL.")
    return listed([places]) if places else [], given


def key_prefix(source: str) -> str:
    return f"{GIVEN}{source}\t"
