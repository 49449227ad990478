"""GUI agents: see the screen, ask a person, check that it still matches, act. Needs the `desktop` extra."""
