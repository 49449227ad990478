"""Everyone: the config's people, merged with those of `people_from`. One person is never there twice."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, get_args

from handraise.routing.people.person import EMAIL, NAME, PLATFORMS, Person, folded
from handraise.routing.people.table_file import BrokenTableFile, TableFile, cell_list, read_sheet
from handraise.util.i18n import Locale

LEFT = " left"  # a column that no CSV header can give: a directory says that they have left

_EMAIL_AS_ID = re.compile(r"\w[\w.+'’&=-]{0,63}@[\w.-]{1,190}")
_MANAGER_HEADING = re.compile("manager|supervisor|reports_to|boss|上级|上司|主管|经理|领导|汇报")
_FIELDS = ("name", "email", "mobile", "locale", "manager", "deputy")


class _Entry(NamedTuple):
    """A person, as one source has them."""

    key: str
    person: Person
    roles: Sequence[str] = ()
    has_left: bool = False
    place: str = "the config"


class MergedPeople:
    def __init__(
        self,
        people: Mapping[str, Person],
        roles: Mapping[str, Sequence[str]],
        sheets: Mapping[str, TableFile],
        connectors: Collection[str],
        found: Mapping[tuple[str, str], str],
        schedules: Collection[str],
    ) -> None:
        """`sheets` are by title. `found` are the accounts that a platform found, by person and connector."""
        self.people: dict[str, Person] = {}
        self.left: set[str] = set()
        self.problems: list[str] = []
        self.clashes: list[str] = []  # the problems that leave somebody out
        self._columns = {column for sheet in sheets.values() for column in sheet.columns}
        self._found: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for (key, connector), account in found.items():
            self._found[key][connector] = account
        self._names: defaultdict[str, set[str]] = defaultdict(set)
        self._full_names: defaultdict[str, set[str]] = defaultdict(set)
        self._keys: defaultdict[str, set[str]] = defaultdict(set)
        listed: defaultdict[str, list[str]] = defaultdict(list)
        entries = [_Entry(key, person) for key, person in people.items()]
        for title, sheet in sheets.items():
            places = [f"{title} row {number}" for number in sheet.numbers] or [title] * len(sheet.rows)
            entries += [
                _entry(row, sheet.key, connectors, at)
                for row, at in zip(sheet.records(), places, strict=True)
            ]
        entries = self._without_namesakes(entries, len(people))
        taken = {*map(str.casefold, (*roles, *schedules)), "admin", "auditor"}
        for group in self._groups(entries, len(people)):
            if (key := group[0].key) not in people and key.casefold() in taken:
                self.problems.append(f"{key!r} is also a role or a schedule, so that person is left out")
                continue
            self._add(group)
            for role in dict.fromkeys(role.casefold() for each in group for role in each.roles):
                listed[role].append(key)
        self.roles = {
            name: [each if ":" in each else self.named(each) or each for each in members]
            + listed.pop(name.casefold(), [])
            for name, members in roles.items()
        } | listed
        self._by_role = {name.casefold(): members for name, members in self.roles.items()}
        self._link()
        self.problems[:0] = self.clashes

    def _without_namesakes(self, entries: list[_Entry], own: int) -> list[_Entry]:
        """Two systems number their people apart, so an id alone does not make two entries one person."""
        first: dict[str, int] = {}
        kept = entries[:own]
        for index, entry in enumerate(entries):
            earlier = entries[at := first.setdefault(folded(entry.key), index)]
            if index < own:
                continue
            if at == index or not _differ(earlier.person, entry.person, by_name=at >= own):
                kept.append(entry)
                continue
            self.clashes.append(
                f"{earlier.place} and {entry.place} give the id {entry.key!r} to different people; change one"
            )
            # Whoever is named by that id, such as a manager, could be either.
            self.left.update([earlier.key] if at >= own else [])
        return kept

    def _groups(self, entries: list[_Entry], own: int) -> Iterator[list[_Entry]]:
        """Entries that share an id, an email, a mobile or an account. The first `own` are the config's."""
        leader = list(range(len(entries)))

        def root(index: int) -> int:
            while leader[index] != index:
                index = leader[index]
            return index

        first: dict[tuple[str, str], int] = {}
        for index, (key, person, *_) in enumerate(entries if len(entries) > own else ()):
            marks = [("", folded(key)), *person.accounts.items(), *self._found.get(key, {}).items()]
            marks += [("", folded(person.email or "")), (" mobile", _digits(person.mobile or ""))]
            for mark in (each for each in marks if each[1]):
                low, high = sorted((root(index), root(first.setdefault(mark, index))))
                if low == high or high >= own:
                    leader[high] = low
                elif index >= own:
                    self.clashes.append(
                        f"{key!r} is both {entries[low].key} and {entries[high].key} of the config; keep one"
                    )
                    # Or one person would have two seats.
                    self.left.add(entries[high].key)
        groups: defaultdict[int, list[_Entry]] = defaultdict(list)
        for index, entry in enumerate(entries):
            groups[root(index)].append(entry)
        yield from groups.values()

    def _add(self, group: list[_Entry]) -> None:
        """For each field, the first source that has it wins."""
        key, person = group[0].key, group[0].person
        for other in (each.person for each in group[1:]):
            fields = {name: getattr(person, name) or getattr(other, name) for name in _FIELDS}
            fields["aliases"] = [*person.aliases, *other.aliases]
            fields["attributes"] = other.attributes | person.attributes
            person = person.model_copy(update=other.accounts | person.accounts | fields)
        self.people[key] = person
        self._keys[folded(key)].add(key)
        self.left.update([key for each in group if each.has_left or each.key in self.left])
        for each in group:
            accounts = [*each.person.accounts.items(), *self._found.get(each.key, {}).items()]
            ids = [name for connector, account in accounts for name in (account, f"{connector}:{account}")]
            for name in filter(None, (each.key, each.person.email, *each.person.aliases, *ids)):
                self._names[folded(name)].add(key)
            self._full_names[folded(each.person.name or "")].add(key)

    def _link(self) -> None:
        """Managers and deputies become keys. Whoever reports to themself is at the top."""
        for key, person in self.people.items():
            links = {}
            for field in ("manager", "deputy"):
                if name := getattr(person, field):
                    other = self.named(name, by_name=True)
                    links[field] = None if other == key else other
                    if other is None:
                        self.problems.append(f"the {field} of {key}, {name[:80]!r}, is not one known person")
            if any(getattr(person, field) != other for field, other in links.items()):
                self.people[key] = person.model_copy(update=links)
        if circle := circle_in({key: person.manager for key, person in self.people.items()}):
            self.problems.append(f"managers go in a circle: {' > '.join([*circle, circle[0]])}")

    def named(self, text: str, *, by_name: bool = False) -> str | None:
        """The one person with this key, email, alias or chat id; with `by_name`, or else this name."""
        if text in self.people:
            return text
        name = folded(text)
        found = self._keys.get(name) or self._names.get(name) or (by_name and self._full_names.get(name))
        return next(iter(found)) if name and found and len(found) == 1 else None

    def role(self, name: str) -> Sequence[str] | None:
        return self._by_role.get(name.casefold())

    def row(self, key: str) -> dict[str, Any]:
        """As conditions see a person. What is not filled in is None."""
        person = self.people[key]
        fields = {name: getattr(person, name) for name in _FIELDS if name in self.blank_row}
        return self.blank_row | person.attributes | fields | {"roles": self._roles_of.get(key, [])}

    @cached_property
    def blank_row(self) -> dict[str, Any]:
        attributes = (name for person in self.people.values() for name in person.attributes)
        # Where no source has a manager's column, reading it is a mistake, and does not mean "has none".
        unknown = {
            link
            for link in ("manager", "deputy")
            if self._columns
            and link not in self._columns
            and not any(getattr(each, link) for each in self.people.values())
        }
        return dict.fromkeys([*(each for each in _FIELDS if each not in unknown), "roles", *attributes])

    @cached_property
    def _roles_of(self) -> Mapping[str, list[str]]:
        roles: defaultdict[str, list[str]] = defaultdict(list)
        for role, members in self.roles.items():
            for member in members:
                roles[member].append(role.casefold())
        return roles


_last: list[tuple[tuple[object, ...], MergedPeople]] = []


def staff_of(*arguments: Any) -> MergedPeople:
    """Merging 10,000 people takes a moment, and most changes to the roster do not concern them."""
    for known, staff in _last[:]:
        if known == arguments:
            return staff
    _last[:] = [(arguments, staff := MergedPeople(*arguments))]
    return staff


def _digits(mobile: str) -> str:
    return re.sub(r"\D", "", folded(mobile).removeprefix("+86"))


def _differ(one: Person, other: Person, *, by_name: bool) -> bool:
    """Something tells them apart, and nothing says that they are the same."""

    def marks(person: Person) -> dict[str, str]:
        own = {"name": person.name, "email": person.email, " mobile": _digits(person.mobile or "")}
        return {kind: folded(value) for kind, value in (own | person.accounts).items() if value}

    first, second = marks(one), marks(other)
    shared = first.keys() & second.keys()
    return bool(shared - (set() if by_name else {"name"})) and all(
        first[each] != second[each] for each in shared
    )


def _entry(row: dict[str, str], key: str, connectors: Collection[str], place: str) -> _Entry:
    name, roles, has_left = row[key], cell_list(row.pop("roles", "")), bool(row.pop(LEFT, ""))
    row.pop("id", None)
    fields: dict[str, Any] = {each: row.pop(each, "") or None for each in _FIELDS}
    fields["aliases"] = cell_list(row.pop("aliases", ""))
    fields |= {each: account for each in (*connectors, *PLATFORMS) if (account := row.pop(each, ""))}
    attributes = {column: cell or None for column, cell in row.items()}
    return _Entry(
        name, Person.model_construct(attributes=attributes, token=[], **fields), roles, has_left, place
    )


def circle_in(managers: Mapping[str, str | None]) -> list[str]:
    """The first circle of two or more people who manage each other."""
    walk_of: dict[str, str] = {}
    for start in managers:
        path: list[str] = []
        person: str | None = start
        while person is not None and person not in walk_of:
            walk_of[person] = start
            path.append(person)
            person = managers.get(person)
        if person is not None and person in path[:-1]:
            return path[path.index(person) :]
    return []


def read_people(
    data: bytes, encoding: str, connectors: Collection[str], headings: Mapping[str, str] = {}
) -> TableFile:
    """Raises BrokenSheet for whatever could make one person two, or two people one."""
    sheet = read_sheet(data, ["id", "email"], encoding, headings)
    rows = dict(zip(sheet.numbers, sheet.records(), strict=True))
    first: dict[tuple[str, str], int] = {}
    for number, row in rows.items():
        if not (NAME.fullmatch(row[sheet.key]) or _EMAIL_AS_ID.fullmatch(row[sheet.key])):
            raise BrokenTableFile(
                f"row {number}: {row[sheet.key][:80]!r} is no id; use up to 64 letters, digits and . @ + - _"
            )
        if row.get("email") and not re.fullmatch(EMAIL, row["email"]):
            raise BrokenTableFile(f"row {number}: {row['email'][:80]!r} is not one email address")
        if row.get("mobile") and not re.fullmatch(r"[+＋]?[\d\s()（）‐-―－-]+", row["mobile"]):
            raise BrokenTableFile(
                f"row {number}: {row['mobile'][:80]!r} is no mobile; format the column as text"
            )
        if row.get("locale") and row["locale"] not in get_args(Locale):
            raise BrokenTableFile(f"row {number}: the locale must be {' or '.join(get_args(Locale))}")
        for column in dict.fromkeys(("email", "mobile", *connectors, *PLATFORMS)):
            value = _digits(row.get(column, "")) if column == "mobile" else folded(row.get(column, ""))
            if value and (other := first.setdefault((column, value), number)) != number:
                raise BrokenTableFile(
                    f"rows {other} and {number} have the same {column}; one person counts once"
                )
    _check_managers(sheet, rows)
    return sheet


def _check_managers(sheet: TableFile, rows: Mapping[int, Mapping[str, str]]) -> None:
    columns = ("name", "email", sheet.key)
    row_of = {folded(row[each]): number for each in columns for number, row in rows.items() if row.get(each)}
    for number, row in rows.items():
        for name in (row.get("manager", ""), row.get("deputy", "")):
            if name and folded(name) not in row_of and (near := sheet.apart_from_zeros(name)):
                raise BrokenTableFile(
                    f"row {number} names {name!r}, and row {row_of[near]} is {near!r}; format both as text"
                )
    bosses = {number: row_of.get(folded(row.get("manager", ""))) for number, row in rows.items()}
    if circle := circle_in({str(number): str(boss) for number, boss in bosses.items() if boss}):
        names = " > ".join(rows[int(number)][sheet.key] for number in [*circle, circle[0]])
        raise BrokenTableFile(f"rows {', '.join(circle)}: managers go in a circle ({names}); correct one")


def require_manager_column(sheet: TableFile) -> None:
    """For rules that ask managers. Under another heading, each of these people would seem to have none."""
    for column in () if "manager" in sheet.columns else filter(_MANAGER_HEADING.search, sheet.columns):
        raise BrokenTableFile(
            f"the rules ask managers, and no column is `manager`; if {column!r} is that,"
            f" give this source `columns: {{manager: {column}}}`"
        )
