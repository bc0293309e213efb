"""Who an episode runs for."""

from __future__ import annotations

from pydantic import Field

from rna.contracts.base import Frozen, Scopes

DECIDE_SCOPE = "escalations:decide"
ANONYMOUS = "anonymous"


class Principal(Frozen):
    """A caller and what it has been granted. The default is anonymous, with no scopes."""

    id: str = Field(default=ANONYMOUS, min_length=1, max_length=256, pattern=r"^[^\x00]*$")
    scopes: Scopes = frozenset()
    tenant: str | None = Field(default=None, min_length=1, max_length=256, pattern=r"^[^\x00]*$")
