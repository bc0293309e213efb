"""Other people's protocols, through which a client talks to an agent."""
