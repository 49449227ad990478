"""What SQL text would do, through sqlglot. That takes 15 MB, so import these modules only where needed."""
