"""Moves one existing endpoint to rna, a stage at a time, and measures each stage."""

from rna.rollout.endpoint import migrate
from rna.rollout.report import Report
from rna.rollout.rollouts import Rollouts
from rna.rollout.settings import Setting

__all__ = ["Report", "Rollouts", "Setting", "migrate"]
