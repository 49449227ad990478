"""What the life cycle needs to know of the configuration. `routing` provides it."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from handraise.core.request import Request
from handraise.core.rule import Rule


class Policy(Protocol):
    @property
    def max_age(self) -> float: ...

    @property
    def personal_connectors(self) -> Sequence[str]:
        """Those that can write to one person."""

    @property
    def fallback_connector(self) -> str | None:
        """The one that takes over when chat fails."""

    def match(self, agent: str, request: Request, args: Mapping[str, Any], at: float) -> Rule:
        """The first rule for a request made at `at`. Raises a Problem if none matches, or on a doubt."""

    def rule(self, name: str) -> Rule | None: ...

    def people(self, names: Sequence[str], now: float) -> list[str]:
        """The active people whom these people, roles and schedules stand for."""

    def display_name(self, person: str) -> str: ...

    def webhooks(self, agent: str) -> Sequence[str]:
        """The connectors that hear of each of this agent's requests."""
