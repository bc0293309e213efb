"""Turns functions, and tools that were written for LangChain, into rna's tools."""
