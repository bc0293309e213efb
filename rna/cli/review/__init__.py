"""The commands that find, replay and decide episodes."""
