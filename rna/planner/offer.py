"""Chooses the tools that a model is offered, under names that every provider accepts."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence

from rna.contracts.base import Json
from rna.contracts.conversation import ChatMessage
from rna.contracts.tool import ToolSpec
from rna.foundation.values import digest
from rna.models.chat import COMBINERS, TEXT, inlined, record
from rna.text.english.words import terms

_ACCEPTED = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_FOUND_AT_ONCE = 5


class Offer:
    """The caller's tools. When there are more than ``most``, the model can search for the rest."""

    def __init__(self, tools: Sequence[ToolSpec], most: int) -> None:
        self._most = most
        self.by_name: dict[str, ToolSpec] = {
            each.name: each for each in tools if _ACCEPTED.fullmatch(each.name)
        }
        """Each tool under the name that the model sees."""
        for each in tools:
            if not _ACCEPTED.fullmatch(each.name):
                self.by_name[self.free_name(each.name)] = each
        self._shown = {each.name: name for name, each in self.by_name.items()}
        self.finder = self.free_name("find_tools") if len(tools) > most else None

    def free_name(self, wanted: str) -> str:
        """``wanted``, changed as little as it takes to be accepted and to be no other tool's."""
        name = re.sub(r"^(?=[0-9-])|[^A-Za-z0-9_-]", "_", wanted)[:64]
        return f"{name[:55]}_{digest(wanted)[:8]}" if name in self.by_name else name

    def shown_name(self, tool: str) -> str:
        """The name that the model sees, also for a tool in the history that is no longer here."""
        if tool in self._shown:
            return self._shown[tool]
        return tool if _ACCEPTED.fullmatch(tool) else self.free_name(tool)

    def true_name(self, shown: str) -> str:
        return self.by_name[shown].name if shown in self.by_name else shown

    def definitions(self, conversation: Sequence[ChatMessage]) -> list[dict[str, Json]]:
        """In a fixed order, so that the same choice gives the same prompt."""
        chosen = self._relevant(conversation) if self.finder else self.by_name
        offered = [
            definition(name, each.description, each.parameters)
            for name, each in self.by_name.items()
            if name in chosen
        ]
        if self.finder:
            about = (
                f"Only some of your {len(self.by_name)} tools are listed. Describe what you need "
                "to do, and the tools that fit become available."
            )
            offered.append(definition(self.finder, about, record(query=TEXT)))
        return offered

    def find(self, query: str) -> str:
        """The result of a call to the finder."""
        found = [f"{n}: {self.by_name[n].description}" for n in self._best(query, _FOUND_AT_ONCE)]
        if found:
            return "\n".join(["You can now call these tools:", *found])
        return f"No tool matches. Search for one of these by name: {', '.join(self.by_name)}"

    def _relevant(self, conversation: Sequence[ChatMessage]) -> set[str]:
        """Newest first: what was searched for, what was called, and what the user spoke of."""
        chosen: dict[str, None] = {}
        for message in reversed(conversation):
            if message.role == "user":
                chosen |= dict.fromkeys(self._best(message.text, max(1, self._most // 2)))
            for call in message.calls:
                if call.name == self.finder:
                    query = str(call.args.get("query"))
                    chosen |= dict.fromkeys(self._best(query, _FOUND_AT_ONCE))
                elif call.name in self._shown:
                    chosen[self._shown[call.name]] = None
            if len(chosen) >= self._most:
                break
        return set(list(chosen)[: max(self._most, _FOUND_AT_ONCE)])

    def _best(self, query: str, count: int) -> list[str]:
        """By shared words, the rarer the better. It needs no model, so a replay agrees."""
        named = {name: _terms(name) for name in self.by_name}
        about = {
            name: _terms(" ".join([each.description, *each.parameters.get("properties", ())]))
            | named[name]
            for name, each in self.by_name.items()
        }
        counts, wanted = Counter(t for each in about.values() for t in each), _terms(query)
        scores = {
            name: math.fsum(
                math.log(1 + len(about) / counts[term]) * (1 + (term in named[name]))
                for term in wanted & own
            )
            for name, own in about.items()
        }
        return sorted(filter(scores.get, scores), key=lambda name: -scores[name])[:count]


def definition(name: str, description: str, parameters: dict[str, Json]) -> dict[str, Json]:
    schema = {"type": "object", "properties": {}, **inlined(parameters)}
    # Providers refuse a choice at the top of a tool's schema. Validation still enforces it.
    for choice in [each for key in COMBINERS for each in schema.pop(key, ())]:
        if isinstance(choice, dict):
            schema["properties"] = choice.get("properties", {}) | schema["properties"]
    return {"name": name, "description": description or name, "parameters": schema}


def _terms(text: str) -> set[str]:
    return set(terms(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)))
