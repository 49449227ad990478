"""The config in force, joined with people and calendars from elsewhere."""
