"""What was last read from calendars and directories, so that no lookup sits in the path of a click."""

from msgspec import Struct


class Shift(Struct, frozen=True):
    start: float
    end: float
    people: list[str]
    rank: int = 0  # where shifts overlap, the highest rank is on call


class Source(Struct, frozen=True):
    """One calendar or directory group."""

    read_at: float = 0.0  # the last good read
    tried_at: float = 0.0
    shifts: list[Shift] = []
    people: list[str] = []
    problems: list[str] = []
    accounts: dict[str, str] = {}  # the last one known for each of `contacts.identity_of`


class Roster(Struct, frozen=True):
    format: int = 1
    config: str = ""  # the digest of the config whose people these names were matched against
    schedules: dict[str, Source] = {}  # by the digest of the schedule's settings
    groups: dict[str, Source] = {}  # by "connector:group"
    deactivated: dict[str, Source] = {}  # by connector


# A copy this old no longer says who may decide.
STALE_AFTER = 7 * 86400.0
