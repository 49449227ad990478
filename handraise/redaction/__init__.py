"""Covers personal data and secrets in a screenshot before it leaves the agent's machine."""

from handraise.redaction.screenshot import PreparedScreenshot, prepare_screenshot

__all__ = ["PreparedScreenshot", "prepare_screenshot"]
