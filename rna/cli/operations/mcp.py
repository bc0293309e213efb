"""``rna mcp``."""

from __future__ import annotations

import contextlib
import sys

from rna.cli import agent_setup, options
from rna.errors import InputError, import_extra


def mcp(
    docs: agent_setup.DocsOption = None,
    model: agent_setup.ModelOption = None,
    evaluator: agent_setup.EvaluatorOption = None,
    planner: agent_setup.PlannerOption = None,
    mode: agent_setup.ModeOption = None,
    profile: agent_setup.ProfileOption = None,
    calibration: agent_setup.CalibrationOption = None,
    budget: agent_setup.BudgetOption = None,
    principal: options.PrincipalOption = None,
    scope: options.ScopeOption = None,
    tenant: options.TenantOption = None,
    app: options.AppOption = None,
    store: options.StoreOption = None,
) -> None:
    """Serve an agent's ask, search and check to an MCP client, over stdio."""
    import_extra("mcp", "mcp", "Serving MCP")
    from rna.server import mcp_server

    if not (docs or model or options.app_named(app)):
        raise InputError("There is no agent to serve. Give --docs PATH, or --app module:agent.")
    caller, stdout = options.principal_of(principal, scope, tenant), sys.stdout
    setup = agent_setup.Setup(
        tuple(docs or ()), model, evaluator, mode, profile, calibration, budget, planner
    )
    with agent_setup.agent_for(app, store, setup) as agent, contextlib.redirect_stdout(stdout):
        mcp_server(agent, caller, setup.tags()).run("stdio")
