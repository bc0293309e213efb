"""Finds tool calls that a model wrote as plain text, as small models often do."""

from __future__ import annotations

import contextlib
import itertools
import json
import re
from collections.abc import Collection, Iterator

from rna.contracts.base import Json
from rna.contracts.conversation import RequestedCall
from rna.foundation.values import digest
from rna.models.chat import read_call

_NAME_KEYS = ("name", "tool", "tool_name", "function", "action")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input", "tool_input", "action_input")
_TAG = re.compile(
    r"</?\|?(?:tool_calls?|function_calls?|python_tag)\|?>|\[TOOL_CALLS\]|<function=|<invoke "
)
_WRAPPING = re.compile(r"```\w{0,12}|[\s\[\],;]")
_OBJECT = re.compile(r'\{\s{0,40}"')
# A message that opens like a call is one, even if its JSON is broken and its tool does not exist.
_OPENS_AS_A_CALL = re.compile(
    rf"""(?:```\w{{0,12}})?[\s\[]{{0,40}}\{{\s{{0,40}}["'](?:{"|".join(_NAME_KEYS)})["']"""
    rf"""\s{{0,9}}:[^,]{{1,80}},\s{{0,40}}["'](?:{"|".join(_ARGUMENT_KEYS)})["']"""
)
_DECODER = json.JSONDecoder(strict=False)
_MOST_OBJECTS = 100


def written_calls(text: str, salt: str, reads: Collection[str]) -> tuple[RequestedCall, ...]:
    """The calls in ``text``, if it is plain that the model meant to make them.

    That is so when they are all that it says. Among other words it may only be quoting them, so
    there calls count only if each is to one of the ``reads``, which change nothing.
    """
    found: list[tuple[str, Json]] = []
    between, end = [], 0
    for opening in itertools.islice(_OBJECT.finditer(text), _MOST_OBJECTS):
        if opening.start() >= end:
            with contextlib.suppress(ValueError, RecursionError):
                value, stop = _DECODER.raw_decode(text, opening.start())
                if calls := list(_calls(value)):
                    found += calls
                    between.append(text[end : opening.start()])
                    end = stop
    between.append(text[end:])
    alone = not _WRAPPING.sub("", _TAG.sub("", "".join(between)))
    none_is_broken = "{" not in "".join(between)
    if not (alone or (none_is_broken and all(name in reads for name, _ in found))):
        return ()
    return tuple(
        read_call(f"call_{digest([salt, number])[:20]}", name, args)
        for number, (name, args) in enumerate(found)
    )


def _calls(value: Json) -> Iterator[tuple[str, Json]]:
    if isinstance(value, list):
        for item in value:
            yield from _calls(item)
    elif isinstance(value, dict):
        name = next((value[key] for key in _NAME_KEYS if isinstance(value.get(key), str)), None)
        args = [value[key] for key in _ARGUMENT_KEYS if key in value]
        if name and args:
            yield name, args[0]
        else:
            for key in ("function", "function_call", "tool_call", "tool_calls"):
                yield from _calls(value.get(key))


def looks_like_a_call(text: str, tools: Collection[str]) -> bool:
    """Whether ``text`` tries to call a tool, however badly, and so must not be shown as a reply."""
    if _TAG.search(text) or (tools and _OPENS_AS_A_CALL.match(text.lstrip())):
        return True
    names = "|".join(map(re.escape, tools))
    named = rf"""["'](?:{"|".join(_NAME_KEYS)})["']\s{{0,9}}:\s{{0,9}}["'](?:{names})["']"""
    called = rf"(?<!\w)(?:{names})(?:\((?!e?s\))|[\"':\s]{{0,9}}(?:```\w{{0,12}}\s{{0,9}})?\{{)"
    marked = rf"(?:<|\b(?:Action|Tool|Function): {{0,9}})(?:{names})(?![\w-])"
    return bool(tools) and re.search(f"{named}|{called}|{marked}", text) is not None


def may_begin_a_call(text: str, tools: Collection[str]) -> bool:
    """Whether a streamed sentence must be held back until the whole message is known."""
    return (
        any(mark in text for mark in ("{", "<", "```"))
        or text.strip() in tools
        or looks_like_a_call(text, tools)
    )
