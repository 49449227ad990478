"""The config in force, with all that is worked out from it."""

import hashlib
import hmac
import time
from collections.abc import Mapping
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from handraise.bot.config.keyring import Keyring, stored_root
from handraise.bot.config.model import Config
from handraise.bot.config.reader import Loaded
from handraise.connectors.base import Connector
from handraise.model.receipt import receipt_text
from handraise.routing.people.enrollment import TOKEN_PREFIX, Enrollment
from handraise.routing.people.roster import Roster
from handraise.util.i18n import Locale
from handraise.util.problem import invalid
from handraise.util.spelling import nearest

_MOST_HINTS = 2000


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
        self.digest = loaded.digest
        self.connectors: Mapping[str, Connector] = loaded.connectors
        self.router = loaded.router(roster)
        # With everyone, from whichever source. `loaded.config` has only the file's own people.
        staff = self.router.staff
        self.config: Config = loaded.config.model_copy(update={"people": staff.people, "roles": staff.roles})
        for table in loaded.config.tables.values():
            if sheet := roster.sheet(table.source_id):
                sheet.row("")  # builds its index here, and not during the first request
        self._enrollments = {each.digest: each for each in roster.enrollments}
        self._may_enroll: tuple[float, frozenset[str]] = -1, frozenset()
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

    def plan_url(self, plan_id: str) -> str:
        return f"{self.public_url}/plans/{plan_id}"

    def receipts_of(self, request_id: str) -> list[str]:
        """Worked out and not stored, so no copy of a case holds one. The current key's comes first."""
        tags = (hmac.digest(key, request_id.encode(), "sha256") for key in self.keyring.derive("receipts"))
        return [receipt_text(request_id, tag) for tag in tags]

    def service_with(self, token: str) -> str | None:
        for name, service in self.config.services.items():
            if any(
                hmac.compare_digest(token.encode(), each.get_secret_value().encode())
                for each in service.token
            ):
                return name
        return None

    def requester_of(self, agent: str, said: str | None) -> str | None:
        """The key of the person for whom this agent acts. One that is tied to a person has no say."""
        known = self.config.agents.get(agent)
        if (name := (known.requester if known else self.enrolled_by(agent)) or said) is None:
            return None
        if (person := self.router.person_named(name)) is None:
            self.router.require_read(self.config.people_from)
            hint = nearest(name, islice(self.config.people, _MOST_HINTS))
            raise invalid(f"The requester {name!r} is not among the config's people; {hint}")
        return person

    def enrolled_by(self, agent: str) -> str | None:
        """Whose agent has this name. It goes by the name alone, so it still holds as a token ends."""
        is_enrolled = self.config.enrollment is not None and agent not in self.config.agents
        return (agent.rpartition("@")[0] or None) if is_enrolled else None

    @cached_property
    def enrolled_agents(self) -> frozenset[str]:
        return frozenset(each.agent for each in self._enrollments.values())

    def may_enroll(self, now: float) -> frozenset[str]:
        """The people who may have enrolled agents. A directory's group ages, so it is read each minute."""
        if self._may_enroll[0] != now // 60:
            roles = self.config.enrollment.roles if self.config.enrollment else []
            known = [each for each in roles if self.router.staff.role(each) is not None]
            self._may_enroll = now // 60, frozenset(self.router.people(known, now))
        return self._may_enroll[1]

    def enrollment(self, token: str, now: float) -> Enrollment | None:
        """That of this token, while it holds."""
        is_one = token.startswith(TOKEN_PREFIX)
        found = self._enrollments.get(hashlib.sha256(token.encode()).hexdigest()) if is_one else None
        if found is None or now >= found.expires_at or found.agent in self.config.agents:
            return None
        if (person := self.router.person_named(found.person)) is None:
            self.router.require_read(self.config.people_from)
        return found if person in self.may_enroll(now) else None

    def caller(self, token: str, now: float | None = None) -> Caller | None:
        if enrolled := self.enrollment(token, now or time.time()):
            return Caller("agent", enrolled.agent)
        # Looking up a digest leaks nothing of the token through timing.
        caller = self._callers.get(hashlib.sha256(token.encode()).digest())
        if caller and caller.kind == "agent":
            return None if self.has_lost_its_person(caller.name) else caller
        return caller if caller and self.router.is_active(caller.name) else None

    def has_lost_its_person(self, agent: str) -> bool:
        """An agent that is tied to someone leaves with them."""
        if (name := self.config.agents[agent].requester) is None:
            return False
        if (person := self.router.person_named(name)) is None:
            self.router.require_read(self.config.people_from)
        return person is None or not self.router.is_active(person)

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
