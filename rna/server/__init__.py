"""The HTTP API and the review console. ``docs/http.md`` describes them."""

import lazy_loader

# The names are listed in __init__.pyi, and each is imported on first use.
__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)

__all__ = ["Keys", "create_app", "create_router"]
