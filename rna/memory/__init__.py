"""Verified conversation memory."""

from rna.memory.conversations import Conversations

__all__ = ["Conversations"]
