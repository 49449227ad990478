"""Handraise beside its closest peer, with fsync on every write.

docs/reference/performance.md has the figures.
"""
