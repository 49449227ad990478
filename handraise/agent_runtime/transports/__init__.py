"""How a call reaches the service: over HTTP, or straight into Redis."""
