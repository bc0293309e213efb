"""PDF, read by the position of each character."""
