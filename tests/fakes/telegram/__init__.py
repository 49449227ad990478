"""A strict stand-in for Telegram's Bot API."""

from tests.fakes.telegram.platform import FakeTelegram

__all__ = ["FakeTelegram"]
