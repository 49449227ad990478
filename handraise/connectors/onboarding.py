"""What `handraise init PLATFORM` needs to know. A platform states it as ONBOARDING in its onboarding.py."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from msgspec import Struct

Given = Mapping[str, str]  # the connector's settings so far


class Credential(Struct, frozen=True):
    key: str  # in the connector's settings. It is also an option, and PLATFORM_KEY in .env
    label: str  # as the vendor's console calls it
    where: str = ""  # how to get it
    secret: bool = True
    # Raises DeliveryError or ValueError if it is wrong. What it returns is shown, such as a workspace's name.
    check: Callable[[Given], str | None] | None = None


class Page(Struct, frozen=True):
    """A page of the vendor's console, and what to do there."""

    url: str | None
    steps: Sequence[str]
    files: Mapping[str, bytes] = {}  # to upload there; they are written to the current folder


class Onboarding(Struct, frozen=True, kw_only=True):
    title: str
    create: Callable[[Given], Page]  # where the app is made
    credentials: Sequence[Credential]
    finish: Callable[[Given], Page] | None = None  # what is left to do, while the service is connected
    found_by: Sequence[Literal["email", "mobile"]] = ()  # with neither, the person gives their id
    needs_public_url: bool = False  # `finish` is then also given `public_url`
    account_pattern: str = r"\S+"  # what an id looks like
    account_hint: str = "The bot tells your id to you if you write to it."
