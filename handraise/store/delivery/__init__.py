"""The cards that are owed, and word of changes."""
