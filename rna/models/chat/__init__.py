"""Calls to chat models: the client, its messages and replies, providers' differences and prices."""

from rna.models.chat.client import Chat
from rna.models.chat.messages import Message
from rna.models.chat.replies import Reply

__all__ = ["Chat", "Message", "Reply"]
