"""An episode whose loop belongs to another framework, the host."""
