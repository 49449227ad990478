"""The `handraise` command."""
