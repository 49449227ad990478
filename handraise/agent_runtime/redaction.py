"""The path under which docs/guides/redaction.md shows redaction to agents."""

from handraise.redaction import PreparedScreenshot, prepare_screenshot

__all__ = ["PreparedScreenshot", "prepare_screenshot"]
