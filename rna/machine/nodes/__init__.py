"""The five nodes of the state machine, one to a file."""
