"""Spreadsheets, with their values as they are shown."""
