"""A strict stand-in for Feishu, written from its documentation."""

from tests.fakes.feishu.platform import FakeFeishu

__all__ = ["FakeFeishu"]
