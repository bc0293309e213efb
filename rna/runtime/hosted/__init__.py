"""Keeps an episode open between the calls of a host that has its own loop."""
