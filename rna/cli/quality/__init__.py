"""The commands that measure and check answers."""
