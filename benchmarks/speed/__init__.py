"""Handraise beside its closest peer, with fsync on every write. docs/performance.md has the figures."""
