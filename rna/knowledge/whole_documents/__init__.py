"""Has a model read documents whole, where search would miss."""
