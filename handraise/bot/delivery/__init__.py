"""Brings each copy of a card into line with its case."""
