"""An agent's own search, called with no planner and no language model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rna.agent import engine_of
from rna.contracts.base import Json
from rna.contracts.evidence import Passage, Retrieval
from rna.contracts.principal import Principal
from rna.contracts.tool import Tool, ToolContext, ToolSpec
from rna.episodes.journal import Unrecorded
from rna.errors import InputError
from rna.tools import Policy, ToolCall, validated

if TYPE_CHECKING:
    from rna.agent import Agent

DEEPEST = 50


def _query_of(spec: ToolSpec) -> str | None:
    """The one argument of a tool that only searches."""
    required = spec.parameters.get("required", [])
    searches = spec.effect == "read" and spec.returns == "passages" and not spec.composite
    return str(required[0]) if searches and len(required) == 1 else None


@dataclass(frozen=True)
class Search:
    tools: tuple[Tool, ...]
    policy: Policy
    deps: Any = None

    @classmethod
    def of(cls, agent: Agent) -> Search:
        code = engine_of(agent).code
        assert code is not None
        tools = (each for each in (code.tools or {}).values() if _query_of(each.spec))
        return cls(tuple(tools), code.policy or Policy(), code.deps)

    async def find(
        self, query: str, k: int, principal: Principal, where: Json = None
    ) -> list[Passage]:
        """Several tools take turns. One with no ``k`` or ``where`` gives what it always does."""
        lists = []
        for each in self.tools:
            known = each.spec.parameters.get("properties", {})
            optional = {"k": min(k, DEEPEST), "where": where}
            args = {str(_query_of(each.spec)): query}
            args |= {name: value for name, value in optional.items() if value and name in known}
            call = ToolCall(each.spec, validated(each, args), principal)
            if self.policy.decide(call).effect == "allow":
                lists.append(await self._call(each, args, principal))
        if not lists:
            raise InputError(f"{principal.id} may use no search tool. Give it --scope, or add one.")
        turns = range(max(map(len, lists)))
        return [found[turn] for turn in turns for found in lists if turn < len(found)]

    async def _call(self, tool: Tool, args: Json, principal: Principal) -> tuple[Passage, ...]:
        record = Unrecorded(principal)
        context = ToolContext(principal, record.episode_id, "", self.deps, record)
        found = await record.call(
            "search",
            args,
            lambda: tool.invoke(args, context),
            name=tool.name,
            timeout=tool.spec.timeout,
        )
        return Retrieval.model_validate(
            {"passages": found} if isinstance(found, list) else found
        ).passages
