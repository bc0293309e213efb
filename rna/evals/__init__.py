"""Scores each stage of an agent alone, and finds the stage at which an episode went wrong."""

import lazy_loader

# The names are listed in __init__.pyi, and each is imported on first use.
__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)

__all__ = [
    "Case",
    "Diagnosis",
    "Run",
    "adiagnose",
    "aevaluate",
    "diagnose",
    "evaluate",
    "read_cases",
]
