"""Conditions and lookups, in CEL."""
