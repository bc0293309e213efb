"""Verified conversation memory."""
