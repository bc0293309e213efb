"""Tables from any format, as rows that each name their columns."""
