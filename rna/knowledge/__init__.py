"""Reading files, indexing and search."""
