"""Read-only calls whose results go on a card, so that people need not take the agent's word."""
