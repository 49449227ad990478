"""The Chinese for cards and refusals."""

CHINESE: dict[str, str] = {}
