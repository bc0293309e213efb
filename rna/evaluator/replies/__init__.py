"""Checks the replies and the writes of a conversation."""

from rna.evaluator.replies.evaluator import ReplyEvaluator

__all__ = ["ReplyEvaluator"]
