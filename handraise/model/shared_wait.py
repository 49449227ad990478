"""A shared wait, as it travels: one HTTP answer that tells of many requests.

docs/reference/api.md has the format.
"""

from msgspec import UNSET, Raw, Struct, UnsetType

MEDIA_TYPE = "application/x-ndjson"


class Additions(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    after: dict[str, int]  # a request's id -> the version that the agent has


class Opening(Additions, frozen=True):
    once: bool = False  # end after a first look at each


class WaitLine(Struct, frozen=True, omit_defaults=True):
    """One line of the answer. An empty one only shows that the connection lives."""

    wait: str = ""  # in the first line: the name under which to add requests
    added: int | None = None  # an addition of this many has arrived
    id: str | None = None  # this request has changed, and is no longer waited for
    status: int = 0  # with `body`, what a read of it gives
    body: Raw | UnsetType = UNSET
