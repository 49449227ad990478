"""One neutral card, and the platforms that show it."""
