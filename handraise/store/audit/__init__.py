"""The audit record's part in Redis."""
