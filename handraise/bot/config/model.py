"""The shape of handraise.yaml. docs/reference/configuration.md explains each key."""

import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PositiveInt, SecretStr

from handraise.bot.config.sign_in import SignInSettings
from handraise.engine.rule import Duration, Names, Retention, Rule, Settings
from handraise.model.effects import Mark
from handraise.privacy.categories import Kind
from handraise.routing.autonomy.settings import LearningSettings
from handraise.routing.oncall.schedule import Schedule
from handraise.routing.people.enrollment import EnrollmentSettings
from handraise.routing.people.person import Person, Role, Tokens
from handraise.routing.people.sources import PeopleSource, Table
from handraise.store.blobs.files import StorageSettings
from handraise.store.health import Loss
from handraise.util.i18n import Locale

# `name:` with nothing after it is a natural way to write an empty section.
_Empty = BeforeValidator(lambda value: {} if value is None else value)
_Listed = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
_Words = Annotated[str, Field(pattern=r"\S")]
_WebAddress = Annotated[str, Field(pattern=r"^https?://[^\s/{}]+(/\S*)?$")]


class Agent(Settings):
    token: Tokens = []
    max_open: PositiveInt | None = None
    webhooks: Names = []
    requester: str | None = None


class Service(Settings):
    """A system that does the work, and redeems receipts for these actions."""

    token: Tokens = []
    actions: Annotated[Names, Field(min_length=1)]

    def does(self, action: str) -> bool:
        return any(fnmatchcase(action, each) for each in self.actions)


class Argument(Settings):
    """How one argument of an action reads on a card."""

    may_be_empty = ("label", "unit", "link")

    label: str | dict[Locale, str] | None = None
    unit: str | None = None
    link: _WebAddress | None = None
    mask: bool = True
    code: bool | None = None


class Redaction(Settings):
    """For the screenshots that the service scans."""

    keep: list[Kind] = []
    patterns: list[re.Pattern[str]] = []


class Config(Settings):
    may_be_empty = ("public_url", "redis")

    public_url: Annotated[_WebAddress, AfterValidator(lambda url: url.rstrip("/"))] | None = None
    data_dir: Path = Path(".handraise")
    redis: SecretStr | None = None
    redis_replicas: NonNegativeInt | None = None
    redis_accept_loss: list[Loss] = []
    secret_key: Tokens = []
    storage: StorageSettings | None = None
    locale: Locale = "en"
    timezone: ZoneInfo = ZoneInfo("UTC")
    max_age: Duration = 7 * 86400
    max_open: PositiveInt = 20_000
    attachment_megabytes: PositiveInt = 1024
    retention: Retention = 30 * 86400
    screenshot_retention: Retention | None = None
    metrics_token: Tokens = []
    metrics_open: bool = False
    sign_in: Annotated[SignInSettings, _Empty] = SignInSettings()
    learning: Annotated[LearningSettings, _Empty] = LearningSettings()
    redaction: Annotated[Redaction, _Empty] = Redaction()
    agents: Annotated[dict[str, Annotated[Agent, _Empty]], _Empty] = {}
    services: Annotated[dict[str, Service], _Empty] = {}
    enrollment: EnrollmentSettings | None = None
    people: Annotated[dict[str, Annotated[Person, _Empty]], _Empty] = {}
    people_from: list[PeopleSource] = []
    tables: Annotated[dict[str, Table], _Empty] = {}
    roles: Annotated[dict[str, Role], _Empty] = {}
    schedules: Annotated[dict[str, Schedule], _Empty] = {}
    actions: Annotated[dict[str, dict[str, Argument]], _Empty] = {}
    programs: Annotated[
        dict[_Words, Annotated[list[Mark], _Listed, Field(min_length=1)]], Field(max_length=1000), _Empty
    ] = {}
    # Each connector's own settings type checks its section.
    connectors: Annotated[dict[str, Annotated[dict[str, Any], _Empty]], _Empty] = Field({}, repr=False)
    rules: Annotated[list[Rule], Field(min_length=1)]

    @property
    def replicas(self) -> int:
        """How many must confirm a write. A failover loses what none has, so with Sentinel one must."""
        if self.redis_replicas is not None:
            return self.redis_replicas
        return int(self.redis is not None and "sentinel" in self.redis.get_secret_value().partition(":")[0])
