"""Scores each stage of an agent alone, and finds the stage at which an episode went wrong."""
