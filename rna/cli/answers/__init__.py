"""The commands that index documents and ask about them."""
