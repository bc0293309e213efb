"""Finds the code for a recorded episode, which an earlier release may have written."""

from __future__ import annotations

import dataclasses

from rna.contracts.base import Component
from rna.contracts.description import Description
from rna.contracts.seams import describe
from rna.episodes.journal import CodeAbsent, explain
from rna.errors import IntegrityError
from rna.machine import Seam
from rna.runtime.seams import BUILT_IN, ROLES, AgentCode, built_in, seam_of


def restore_code(described: Description) -> AgentCode:
    """The built-in seams of the recorded versions, with no model behind them."""
    seams = {role: _restored(described, role) for role in ROLES}
    return AgentCode(
        seams, agents={name: restore_code(child) for name, child in described.agents.items()}
    )


def _restored(described: Description, role: str) -> Seam:
    recorded: Component = getattr(described, role)
    kind = built_in(recorded.name) if recorded.name in BUILT_IN else None
    if kind is None or getattr(kind, "version", "1") != recorded.version:
        return Seam(recorded.name)
    try:
        code = kind.restore(recorded.settings)
    except Exception as error:
        # The seam holds the application's own code, or its hook has rewritten the settings.
        if isinstance(error, CodeAbsent) or described.redacts:
            return Seam(recorded.name)
        raise IntegrityError(
            f"The recorded settings of {recorded.name} cannot be read: {explain(error)}. "
            "Use the application's own agent: --app module:agent."
        ) from error
    same = describe(code).version == recorded.version
    return seam_of(code, recorded, described, role) if same else Seam(recorded.name)


def is_upgraded(seam: Seam, recorded: Component) -> bool:
    """Whether rna, and not the application, has changed this seam since it was recorded."""
    if seam.code is None or seam.name != recorded.name:
        return False
    changed = describe(seam.code).version != recorded.version
    return changed and isinstance(seam.code, tuple(map(built_in, BUILT_IN)))


def for_replay(
    today: Description, code: AgentCode, recorded: Description
) -> tuple[Description, AgentCode]:
    """Today's agent, without the built-in seams and tools that an upgrade has changed.

    Those are served from the record, so that only the application's own changes can diverge.
    """
    seams = {
        role: Seam(seam.name) if is_upgraded(seam, getattr(recorded, role)) else seam
        for role, seam in code.seams.items()
    }
    then = {spec.name: spec for spec in recorded.tools}
    outdated = {s.name for s in today.tools if then.get(s.name, s).revision != s.revision}
    children = {
        name: for_replay(child, code.agents[name], recorded.agents.get(name, child))
        for name, child in today.agents.items()
    }
    described = today.model_copy(
        update={
            "tools": tuple(then[s.name] if s.name in outdated else s for s in today.tools),
            "agents": {name: child for name, (child, _) in children.items()},
        }
    )
    agents = {name: child for name, (_, child) in children.items()}
    return described, dataclasses.replace(
        code, seams=seams, agents=agents, outdated_tools=frozenset(outdated)
    )


def outdated_tools(code: AgentCode) -> set[str]:
    """Those of an agent and of all its sub-agents."""
    return set(code.outdated_tools).union(*map(outdated_tools, code.agents.values()))
