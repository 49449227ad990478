"""Everything that is kept: Redis, screenshots and the archive."""
