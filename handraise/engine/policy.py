"""What the life cycle needs to know of the configuration. `routing` provides it."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from handraise.engine.rule import Lookup, Rule
from handraise.model.case import Case
from handraise.model.request import Request


class Policy(Protocol):
    @property
    def max_age(self) -> float: ...

    @property
    def personal_connectors(self) -> Sequence[str]:
        """Those that can write to one person."""

    @property
    def fallback_connector(self) -> str | None:
        """The one that takes over when chat fails."""

    def direct_connectors(self, person: str) -> list[str]:
        """Those that may reach this person privately: the chats in the config's order, and then mail."""

    def match(self, agent: str, request: Request, args: Mapping[str, Any], at: float) -> Rule:
        """The first rule for a request made at `at`. Raises a Problem if none matches, or on a doubt."""

    def rule(self, name: str) -> Rule | None: ...

    def people(self, names: Sequence[str], now: float) -> list[str]:
        """The active people whom these people, roles and schedules stand for."""

    def holds(self, rule: Rule, condition: str, case: Case) -> bool:
        """Raises a Problem if it cannot be judged."""

    def look_up(self, rule: Rule, lookup: Lookup, case: Case, now: float) -> list[str]:
        """The active people whom it gives. Raises a Problem if it cannot be judged."""

    def person_named(self, name: str) -> str | None:
        """The key of the one person with this key, email, alias or chat id."""

    def is_active(self, person: str) -> bool: ...

    def sees_all(self, person: str, now: float) -> bool:
        """Admins and auditors do."""

    def away_now(self, now: float) -> list[str]: ...

    def deputy_of(self, person: str) -> str | None: ...

    def display_name(self, person: str) -> str: ...

    def webhooks(self, agent: str) -> Sequence[str]:
        """The connectors that hear of each of this agent's requests."""
