"""The frozen types that cross seams."""
