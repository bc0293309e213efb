"""Writes a published checkpoint as an ONNX graph, with no need for torch."""
