"""Finds the stage at which an episode went wrong."""
