"""The separate checks on a draft and on a step, one to a file."""
