"""Runs the machine over a journal, for an episode and for its sub-agents."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from pydantic import BaseModel, ValidationError

from rna.contracts.base import problems_of
from rna.contracts.budget import Budget
from rna.contracts.description import Description
from rna.contracts.principal import Principal
from rna.contracts.result import Result, Status
from rna.episodes import Store, telemetry
from rna.episodes.journal import Cursor, Journal
from rna.errors import ChangedError
from rna.foundation import addresses
from rna.foundation.values import digest
from rna.graph import run_machine
from rna.machine import (
    LENIENT_ARGUMENTS,
    STRICT_BOOLEANS,
    Dialogue,
    Environment,
    Inquiry,
    Listener,
    State,
    can_run,
    follow_record,
    patched,
)
from rna.runtime.conversation.thread import run_in_thread
from rna.runtime.restore import is_upgraded, restore_code
from rna.runtime.seams import AgentCode
from rna.tools import Delegated, Toolbox


@dataclass(frozen=True)
class Runner:
    """``described`` is None to go by the episode's own description, as a resume does."""

    id: str
    code: AgentCode
    described: Description | None = None
    store: Store | None = None
    listener: Listener | None = None
    host: Callable[[State], Awaitable[Result]] = follow_record
    """Runs an episode whose loop is another framework's."""

    async def __call__(self, journal: Journal) -> Result:
        start = journal.record.start
        described = self.described or Description.model_validate(start["agent"])
        if not can_run(journal.record):
            raise ChangedError(
                f"Episode {self.id} began under another version of the machine. "
                f"Finish it with rna-agents {start.get('release')}."
            )
        cursor = Cursor(journal, self.id, self.id, Principal.model_validate(start["principal"]))
        if extra := start.get("instructions"):
            joined = "\n\n".join(filter(None, (described.instructions, extra)))
            described = described.model_copy(update={"instructions": joined})
        state = self._run(described, self.code, cursor, start["question"], described.limits.depth)
        if journal.live is not None:
            journal.live.ledger.limit("", _today(described, self.code), cursor.principal, 0)
        if "host" in start:
            return await self.host(state)
        return await run_in_thread(state, self.store)

    def _run(
        self, described: Description, code: AgentCode, cursor: Cursor, question: str, depth: int
    ) -> State:
        sub_agents = {
            name: functools.partial(self._delegate, described, code, name, depth)
            for name in described.agents
        }
        specs = {spec.name: spec for spec in described.tools}
        tools = code.tools, code.policy, code.deps
        toolbox = Toolbox(
            specs,
            *tools,
            sub_agents,
            self.code.homes,
            code.outdated_tools,
            lenient=patched(cursor.journal.record, LENIENT_ARGUMENTS),
            strict_booleans=patched(cursor.journal.record, STRICT_BOOLEANS),
        )
        check = functools.partial(output_problem, code.output) if code.output else None
        seams = {
            role: dataclasses.replace(seam, upgraded=True)
            if self.described is None and is_upgraded(seam, getattr(described, role))
            else seam
            for role, seam in code.seams.items()
        }
        env = Environment(described, seams, toolbox, cursor, check, self.listener)
        dialogue = Dialogue.begin((), (), question) if described.converses else None
        return State(env, Inquiry(question), dialogue)

    async def _delegate(
        self,
        parent: Description,
        code: AgentCode,
        name: str,
        depth: int,
        question: str,
        step: Cursor,
        untrusted: bool,
    ) -> Delegated:
        """A child episode in the root's record, with at most the parent's scopes and budget."""
        described, journal = parent.agents[name], step.journal
        child_id = f"{self.id}~{digest(step.address)[:8]}"
        if depth == 0:
            reason = "sub-agents are nested deeper than Limits(depth=) allows"
            return Delegated(Result(episode_id=child_id, status=Status.FAILED, reason=reason))
        principal = step.principal
        cursor = dataclasses.replace(step.child(addresses.SUB_AGENT), episode_id=child_id)
        child_code = code.agents.get(name) or restore_code(described)
        opening = {"question": question, "principal": principal}
        began = journal.note(
            cursor.at(addresses.START), opening, lambda _: child_id, kind="child", name=name
        )
        if journal.live is not None:
            journal.live.ledger.limit(
                cursor.address, _today(described, child_code), principal, began.seq
            )
        state = self._run(
            described, child_code, cursor, question, min(depth - 1, described.limits.depth)
        )
        state.inquiry.untrusted = untrusted
        quiet = journal.live is None or cursor.at(addresses.END) in journal.record.results
        with telemetry.operation(
            "invoke_agent", described.name, child_id, cursor.address, quiet=quiet
        ):
            result = await run_machine(state)
        if result.status != Status.ESCALATED:
            journal.note(cursor.at(addresses.END), result, lambda _: None, kind="return", name=name)
        return Delegated(
            result, (*state.acting.outcomes, *state.acting.nested), tuple(state.acting.writes)
        )


def _today(described: Description, code: AgentCode) -> Budget:
    """An episode keeps its own budget. The daily allowances are everyone's, so today's count."""
    daily = ("principal_per_day", "tenant_per_day")
    current = code.budget or described.budget
    update = {name: getattr(current, name) for name in daily}
    caps = (each for each in (described.budget.usd, code.ceiling) if each is not None)
    return described.budget.model_copy(update=update | {"usd": min(caps, default=None)})


@functools.lru_cache(maxsize=64)
def _takes_any_field(output: type[BaseModel]) -> bool:
    schema = output.model_json_schema()
    return any(
        each.get("additionalProperties") for each in (schema, *schema.get("$defs", {}).values())
    )


def output_problem(output: type[BaseModel], answer: str) -> str | None:
    """A misnamed field is one too: it would be checked, and then give way to a default."""
    try:
        output.model_validate_json(answer, extra=None if _takes_any_field(output) else "forbid")
    except ValidationError as error:
        return f"the answer is not a valid {output.__name__}: {problems_of(error)}"
    return None
