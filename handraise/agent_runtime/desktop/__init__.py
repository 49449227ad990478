"""GUI agents: see the screen, ask, check that it still matches, act. `handraise.desktop` exports it."""
