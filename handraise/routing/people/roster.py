"""What was last read from calendars and directories, so that no lookup sits in the path of a click."""

from msgspec import Struct

from handraise.routing.people.enrollment import Enrollment
from handraise.routing.people.table_file import TableFile


class Shift(Struct, frozen=True):
    start: float
    end: float
    people: list[str]
    rank: int = 0  # where shifts overlap, the highest rank is on call


class Source(Struct, frozen=True):
    """One calendar, directory group, list of people or table."""

    read_at: float = 0.0  # the last good read
    tried_at: float = 0.0
    shifts: list[Shift] = []
    people: list[str] = []
    problems: list[str] = []
    sheet: str = ""  # the digest of the rows that serve
    rows: int = 0
    stamp: str = ""  # the digests of the hosts' copies of a file, when it was last tried
    heard: list[str] = []  # those of them that have been taken into account
    failing_since: float | None = None  # while it does not serve as it is
    accounts: dict[str, str] = {}  # the last one known for each of `contacts.identity_of`


class Roster(Struct, frozen=True):
    format: int = 1
    config: str = ""  # the digest of the config whose people these names were matched against
    schedules: dict[str, Source] = {}  # by the digest of the schedule's settings
    groups: dict[str, Source] = {}  # by "connector:group"
    deactivated: dict[str, Source] = {}  # by connector
    listings: dict[str, Source] = {}  # `people_from` and `tables`, by the digest of their settings
    # The accounts that people have linked themselves: connector -> `Person.identity` -> account.
    links: dict[str, dict[str, str]] = {}
    # These are stored apart: they are large, or written by people.
    sheets: dict[str, TableFile] = {}  # by digest
    away: dict[str, float] = {}  # person -> until
    enrollments: list[Enrollment] = []

    def sheet(self, source_id: str) -> TableFile | None:
        return self.sheets.get(self.listings.get(source_id, Source()).sheet)


# A copy this old no longer says who may decide. A calendar holds the shifts to come, so it ages more slowly.
LIST_LASTS, CALENDAR_LASTS = 86400.0, 7 * 86400.0
