"""Cases and tasks, and what is kept beside them."""
