"""A screen as it is shown to a person who has taken it over."""
