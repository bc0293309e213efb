"""Scores each stage of an agent alone, and finds the stage at which an episode went wrong."""

from rna.evals.cases import Case, read_cases
from rna.evals.diagnosing import adiagnose, diagnose
from rna.evals.diagnosis import Diagnosis
from rna.evals.evaluating import aevaluate, evaluate
from rna.evals.runs import Run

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
