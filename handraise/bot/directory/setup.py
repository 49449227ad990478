"""The config in force, with all that is worked out from it."""

import hashlib
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from handraise.bot.config.keyring import Keyring, stored_root
from handraise.bot.config.model import Config
from handraise.bot.config.reader import Loaded
from handraise.connectors.base import Connector
from handraise.core.language import Locale
from handraise.routing.roster import Roster


class Caller(NamedTuple):
    kind: Literal["agent", "person", "operator"]
    name: str

    @property
    def person(self) -> str | None:
        return self.name if self.kind == "person" else None


class Setup:
    """Never changes. Take one at the start of a piece of work, so that the work sees one config."""

    def __init__(self, loaded: Loaded, roster: Roster, data_dir: Path) -> None:
        self.loaded = loaded
        self.config: Config = loaded.config
        self.digest = loaded.digest
        self.connectors: Mapping[str, Connector] = loaded.connectors
        self.router = loaded.router(roster)
        self.data_dir = data_dir
        self.public_url = loaded.config.public_url or self._local_url()

    def _local_url(self) -> str:
        try:
            return (self.data_dir / "url").read_text().strip()
        except OSError:
            return "http://127.0.0.1:8420"

    @cached_property
    def keyring(self) -> Keyring:
        return Keyring(
            [key.get_secret_value() for key in self.config.secret_key] or [stored_root(self.data_dir)]
        )

    def request_url(self, request_id: str) -> str:
        return f"{self.public_url}/requests/{request_id}"

    def caller(self, token: str) -> Caller | None:
        # Looking up a digest leaks nothing of the token through timing.
        caller = self._callers.get(hashlib.sha256(token.encode()).digest())
        return caller if caller and (caller.kind == "agent" or self.router.is_active(caller.name)) else None

    @cached_property
    def _callers(self) -> dict[bytes, Caller]:
        holders = [(Caller("agent", name), each.token) for name, each in self.config.agents.items()]
        holders += [(Caller("person", name), each.token) for name, each in self.config.people.items()]
        return {
            hashlib.sha256(token.get_secret_value().encode()).digest(): caller
            for caller, tokens in holders
            for token in tokens
        }

    @cached_property
    def people_by_account(self) -> dict[tuple[str, str], str]:
        people = self.config.people.items()
        return {(connector, id): name for name, person in people for connector, id in person.accounts.items()}

    def locale(self, connector: str | None = None, person: str | None = None) -> Locale:
        known = self.config.people.get(person or "")
        chosen: Locale | None = self.config.connectors.get(connector or "", {}).get("locale")
        return (known and known.locale) or chosen or self.config.locale
