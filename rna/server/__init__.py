"""The HTTP API and the review console. ``docs/http.md`` describes them."""

from rna.server.app import create_app, create_router
from rna.server.keys import Keys

__all__ = ["Keys", "create_app", "create_router"]
