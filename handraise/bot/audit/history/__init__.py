"""The config and the people over time: put on record, and read back from it."""
