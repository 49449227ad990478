"""What people and agents can do to a request."""
