"""Reasoners write an answer, and the claims under it, from the evidence alone."""

import lazy_loader

# The names are listed in __init__.pyi, and each is imported on first use.
__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)

__all__ = ["ChatReasoner", "ExtractiveReasoner", "PlainReasoner", "Reasoner"]
