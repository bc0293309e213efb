"""Writes claims that quote the evidence."""
