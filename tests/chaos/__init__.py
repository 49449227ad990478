"""Pushes requests through a Handraise that is being killed, then checks that no promise broke."""
