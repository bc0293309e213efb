"""Evaluators check what a reasoner wrote, and the steps that a model chose."""

from rna.evaluator.base import Evaluator
from rna.evaluator.calibration import Calibration
from rna.evaluator.claims import ClaimEvaluator
from rna.evaluator.replies import ReplyEvaluator as ReplyEvaluator

__all__ = ["Calibration", "ClaimEvaluator", "Evaluator"]
