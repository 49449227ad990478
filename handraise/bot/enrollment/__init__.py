"""People enrol their own agents."""
