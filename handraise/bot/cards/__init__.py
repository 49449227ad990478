"""Draws a case as a card, and reads what people do with one."""
