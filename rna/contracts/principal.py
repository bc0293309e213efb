"""Who an episode runs for."""

from __future__ import annotations

from pydantic import Field

from rna.contracts.base import Frozen, Scopes

DECIDE_SCOPE = "escalations:decide"
ANONYMOUS = "anonymous"


class Principal(Frozen):
    """A caller, and what the caller may do. The default is anonymous, with no scopes.

    Attributes:
        id: Who the caller is, in your own application.
        scopes: The permissions granted. A caller needs all of a tool's scopes to use it.
        tenant: The organisation that the caller belongs to. It determines which documents they can
            find and which escalations they can decide.

    Example:
        >>> clerk = Principal(id="u-17", scopes={"refunds:issue"}, tenant="acme")
        >>> agent.run("Refund order A-1.", principal=clerk)
    """

    id: str = Field(default=ANONYMOUS, min_length=1, max_length=256, pattern=r"^[^\x00]*$")
    scopes: Scopes = frozenset()
    tenant: str | None = Field(default=None, min_length=1, max_length=256, pattern=r"^[^\x00]*$")
