"""Reasoners write an answer, and the claims under it, from the evidence alone."""

from rna.reasoner.base import Reasoner
from rna.reasoner.chat import ChatReasoner
from rna.reasoner.extractive import ExtractiveReasoner

__all__ = ["ChatReasoner", "ExtractiveReasoner", "Reasoner"]
