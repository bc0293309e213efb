"""The commands that serve, run workers and report on a deployment."""
