"""Formats that are written as text: HTML, Markdown, notebooks, mail and others."""
