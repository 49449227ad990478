"""A strict stand-in for Teams' Bot Connector, for Graph and for their sign-in."""

from tests.fakes.teams.platform import FakeTeams, guid

__all__ = ["FakeTeams", "guid"]
