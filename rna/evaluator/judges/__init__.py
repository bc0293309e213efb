"""The models that an evaluator can ask, behind one protocol."""
