"""Agents that people enrol for themselves."""

from typing import Annotated

from msgspec import Struct
from pydantic import Field

from handraise.engine.rule import Names, Retention, Settings

TOKEN_PREFIX = "hre_"


class EnrollmentSettings(Settings):
    roles: Annotated[Names, Field(min_length=1)]
    lasts: Retention = 90 * 86400


class Enrollment(Struct, frozen=True, gc=False):
    """One token. A machine that enrols again has two, and is still one agent."""

    id: str
    digest: str  # of the token, which is kept nowhere
    person: str
    machine: str  # has no @, so that an agent's name says whose it is
    created_at: float
    expires_at: float
    was_warned: bool = False

    @property
    def agent(self) -> str:
        return f"{self.person}@{self.machine}"
