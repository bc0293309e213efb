"""The engine of an agent whose model and loop are a host's."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from rna.contracts.base import Component, checked
from rna.contracts.description import MACHINE_VERSION, Description
from rna.episodes import Store
from rna.episodes.journal import Redact
from rna.errors import InputError
from rna.runtime.engine import Engine
from rna.runtime.notifications import Notify
from rna.runtime.seams import AgentCode, built_in, component_of, seam_of
from rna.runtime.submission import require_label
from rna.tools import Policy, register, require_known_tools


def hosted_engine(
    host: str,
    store: Store,
    tools: Iterable[object],
    policy: Policy | None,
    evaluator: Any,
    redact: Redact | None,
    notify: Notify | None,
    **settings: Any,
) -> Engine:
    """``settings`` are fields of the description. With no ``evaluator``, nothing is checked."""
    require_label("An agent's name", settings["name"])
    registered, policy = register(tools), policy or Policy()
    if not isinstance(policy, Policy):
        raise InputError('policy= takes a Policy: Policy({"tool_name": rule}).')
    require_known_tools(policy, registered)
    if composite := [name for name, each in registered.items() if each.spec.composite]:
        raise InputError(
            f"{composite[0]} makes its own recorded calls, so only an Agent can run it. "
            "Declare the application's own tool instead: tool(it, effect='read')."
        )
    if evaluator is not None and not hasattr(evaluator, "evaluate"):
        evaluator = built_in("rna.ClaimEvaluator")(evaluator)
    if evaluator is not None and type(evaluator) is built_in("rna.ClaimEvaluator"):
        evaluator = evaluator.for_conversation()
    described = checked(
        Description,
        **{key: value for key, value in settings.items() if value is not None},
        machine=MACHINE_VERSION,
        planner=Component(name=host),
        reasoner=Component(name=host),
        evaluator=Component(name="none") if evaluator is None else component_of(evaluator),
        converses=True,
        policy=policy.describe(),
        redacts=redact is not None,
        tools=[each.spec for each in registered.values()],
    )
    seams = {"evaluator": seam_of(evaluator, described.evaluator, described, "evaluator")}
    code = AgentCode(seams, registered, policy, budget=described.budget)
    return Engine(store, described, code, redact, notify)
