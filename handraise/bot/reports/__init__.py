"""Read-only accounts of what happened, or would happen."""
