"""People and tables, from the config and from elsewhere."""
