"""Covers personal data and secrets in a screenshot, in the agent or in the service."""

from handraise.redaction.screenshot import PreparedScreenshot, prepare_screenshot

__all__ = ["PreparedScreenshot", "prepare_screenshot"]
