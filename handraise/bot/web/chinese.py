"""The Chinese for the web pages."""

CHINESE: dict[str, str] = {}
