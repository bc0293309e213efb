"""Builds and holds an index: chunks, their vectors in Chroma, and their words in SQLite."""
