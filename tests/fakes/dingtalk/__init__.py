"""A strict stand-in for DingTalk, written from its documentation."""

from tests.fakes.dingtalk.platform import FakeDingTalk

__all__ = ["FakeDingTalk"]
