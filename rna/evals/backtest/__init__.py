"""Tries a changed agent on recorded episodes."""
