"""Pushes requests through a Handraise that faults keep striking, then checks that no promise broke."""
