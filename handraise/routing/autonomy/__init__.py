"""What may go ahead unasked, and what people's answers teach."""
