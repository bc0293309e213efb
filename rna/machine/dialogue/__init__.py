"""The path of a conversation's turn, in which the model calls tools and writes its own reply."""
