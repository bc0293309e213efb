"""Scores claims with a model other than the one that wrote them."""
