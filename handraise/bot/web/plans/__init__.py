"""A plan's page."""
