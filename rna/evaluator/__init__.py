"""Evaluators check what a reasoner wrote, and the steps that a model chose."""

import lazy_loader

# The names are listed in __init__.pyi, and each is imported on first use.
__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)

__all__ = ["Calibration", "ClaimEvaluator", "Evaluator", "Judge", "Judgement"]
