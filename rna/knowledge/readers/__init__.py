"""One reader per kind of file. `formats` chooses among them."""
