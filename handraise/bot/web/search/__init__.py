"""Finds requests by what their pages show."""
