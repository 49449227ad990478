"""Who may decide, how many must, and who is asked next."""
