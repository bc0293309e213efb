"""Says what would become of a decision, without storing it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

from pydantic import Field

from rna.contracts.base import Frozen, Json
from rna.contracts.escalation import Escalation
from rna.contracts.principal import Principal
from rna.contracts.tool import ArgumentError
from rna.episodes import Episode
from rna.episodes.driver import require_pending
from rna.episodes.journal import Record, explain, redactor
from rna.errors import InputError
from rna.foundation import addresses
from rna.foundation.values import to_json
from rna.machine import LENIENT_ARGUMENTS, patched
from rna.runtime.engine import Engine
from rna.runtime.seams import AgentCode
from rna.tools import Toolbox
from rna.tools.execution import redacted_permit


class DecisionCheck(Frozen):
    """What validation and the policy make of a decision.

    `verdict` is `unknown` where the agent's code is absent. `problems` says what is wrong, by
    argument. `args` are the arguments that the tool would get. `confirm` says that the requester
    would be asked to confirm them first.
    """

    verdict: Literal["accepted", "invalid", "denied", "unknown"]
    reason: str | None = None
    problems: dict[str, str] = Field(default_factory=dict)
    args: dict[str, Json] | None = None
    confirm: bool = False


_NO_CODE = DecisionCheck(
    verdict="unknown",
    reason="the agent's code is not here, so its tools and policy cannot be asked",
)


async def check_decision(
    engine: Engine,
    escalation_id: str,
    choice: str,
    by: Principal,
    reason: str | None,
    edit: dict[str, Json],
) -> DecisionCheck:
    """Raises as `Engine.decide` does if ``by`` may not decide, or someone already has."""
    try:
        root, escalation, _ = await engine.prepare(escalation_id, choice, by, reason, edit)
    except InputError as error:
        if type(error) is not InputError:
            raise
        return DecisionCheck(verdict="invalid", reason=str(error))
    require_pending(escalation)
    if choice == "reject" or "result" in edit:
        return DecisionCheck(verdict="accepted")
    code = None if "host" in root.record.start else engine.variant(root.agent.converses).code
    if escalation.tool is None:
        typed = "answer" in edit and root.agent.output is not None
        return _NO_CODE if typed and code is None else DecisionCheck(verdict="accepted")
    asking = asking_episode(root, escalation.address)
    if code is None or (toolbox := _toolbox(code, asking)) is None:
        return _NO_CODE
    args = {**(escalation.args or {}), **to_json(edit.get("args") or {})}
    return _check_call(toolbox, asking, escalation, args, redactor(engine.redact))


def asking_episode(root: Episode, address: str) -> Episode:
    """The innermost sub-agent that ``address`` is in, or else the root."""
    found = root
    for event in root.events:
        prefix = addresses.parent(event.address)
        if event.kind == "child" and addresses.under(address, prefix):
            found = Episode(event.data["result"], root.record, prefix)
    return found


def _toolbox(root_code: AgentCode, asking: Episode) -> Toolbox | None:
    code = root_code
    for event in asking.record.events:
        if event.kind == "child" and addresses.under(
            asking.prefix, addresses.parent(event.address)
        ):
            if event.data["name"] not in code.agents:
                return None
            code = code.agents[event.data["name"]]
    specs = {spec.name: spec for spec in asking.agent.tools}
    lenient = patched(asking.record, LENIENT_ARGUMENTS)
    return Toolbox(specs, code.tools, code.policy, homes=root_code.homes, lenient=lenient)


def _check_call(
    toolbox: Toolbox,
    asking: Episode,
    escalation: Escalation,
    args: dict[str, Json],
    redact: Callable[[Json], Json],
) -> DecisionCheck:
    """Asks what the step itself asks after an edit, in the same order."""
    name, step, record = escalation.tool or "", addresses.parent(escalation.address), asking.record
    first = record.results[addresses.join(step, addresses.permission())].data["request"]
    permit = toolbox.permit(name, args, asking.principal, first.get("untrusted", False))
    permit = redacted_permit(permit, args, redact)
    if permit["effect"] == "invalid":
        problems = redact(_problems(toolbox, name, args))
        return DecisionCheck(verdict="invalid", reason=permit["reason"], problems=problems)
    refusal = permit["reason"] if permit["effect"] == "deny" else toolbox.changed(name)
    edited = args != escalation.args
    if edited and escalation.kind != "repeat" and _is_another_steps(record, step, permit):
        refusal = refusal or "another step of this episode already makes exactly this call"
    if refusal:
        return DecisionCheck(verdict="denied", reason=refusal)
    final = permit.get("args", args)
    return DecisionCheck(verdict="accepted", args=final, confirm=edited and "confirm" in permit)


def _problems(toolbox: Toolbox, name: str, args: dict[str, Json]) -> dict[str, str]:
    try:
        if (tool := toolbox.code(name)) is not None:
            toolbox.validate(tool, args)
    except ArgumentError as error:
        return error.problems
    except Exception as error:
        return {"arguments": explain(error)}
    return {}


def _is_another_steps(record: Record, step: str, permit: dict[str, Json]) -> bool:
    """A write belongs to the first step that was permitted to make it."""
    for event in record.events if "write" in permit else ():
        recorded = event.data.get("result", {}) if event.kind == "permission" else {}
        if recorded.get("write") == permit["write"]:
            return addresses.parent(event.address) != step
    return False
