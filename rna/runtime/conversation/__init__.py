"""An episode in its thread: recall, confirmation by the next message, and the streamed reply."""
