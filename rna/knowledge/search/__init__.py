"""Finds, filters and ranks passages."""
