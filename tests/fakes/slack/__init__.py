"""A strict stand-in for Slack: the Web API, Socket Mode, signed callbacks, and people who click."""

from tests.fakes.slack.fake import FakeSlack

__all__ = ["FakeSlack"]
