"""Episodes on many machines. Temporal says who drives one and when; the store stays the record."""

import lazy_loader

# The names are listed in __init__.pyi, and each is imported on first use.
__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)

__all__ = ["Queue", "QueueError", "Worker"]
