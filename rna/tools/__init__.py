"""The registry, the policy and the executor; and the tools that come with rna, imported on use."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rna.tools.builtin.calculator import calculator as calculator
    from rna.tools.builtin.http import http as http
    from rna.tools.builtin.sandbox import sandbox as sandbox
    from rna.tools.builtin.sql import sql as sql
    from rna.tools.mcp.server import McpServer as McpServer

_HOMES = {
    "McpServer": "rna.tools.mcp.server",
    "calculator": "rna.tools.builtin.calculator",
    "http": "rna.tools.builtin.http",
    "sandbox": "rna.tools.builtin.sandbox",
    "sql": "rna.tools.builtin.sql",
}
__all__ = list(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'rna.tools' has no attribute {name!r}")
        return getattr(_import_module(_HOMES[name]), name)

    def __dir__():
        return __all__
