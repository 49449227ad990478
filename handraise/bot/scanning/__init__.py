"""Scans the screenshots that their agents did not, before a card may show them."""
