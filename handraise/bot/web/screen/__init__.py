"""The page on which a person works an agent's screen."""
