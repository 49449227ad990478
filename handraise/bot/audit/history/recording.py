"""Puts on record each config, and each change to people, tables and shifts.

It compares the setup in force with what was last recorded, so no source can change unseen.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from weakref import WeakKeyDictionary

from handraise.bot.commands.handler import Commands
from handraise.bot.config.rule_checks import expressions
from handraise.bot.directory.setup import Setup
from handraise.model.event import Event, EventType
from handraise.privacy.masking import HIDDEN, without_secret_texts
from handraise.store.audit import recorded
from handraise.store.directory import swap_config
from handraise.store.redis.transaction import Transaction
from handraise.store.requests.cases import write_events
from handraise.util import exact_json

MOST_ROWS = 50_000
_CHANGES_PER_EVENT = 50

Rows = dict[str, dict[str, Any]]

_noted: WeakKeyDictionary[Commands, tuple[object, ...]] = WeakKeyDictionary()


def note_setup(commands: Commands) -> None:
    """A periodic job. A host speaks only when its own setup changes, so two that differ do not take turns."""
    setup, now = commands.setup, commands.clock()
    router = setup.router
    on_call = {name: {"people": router.people([name], now)} for name in router.schedules}
    # A directory's group that cannot be read loses its rights with age alone.
    groups = [router.people([name], now) for name in setup.loaded.config.roles if router.roster.groups]
    seen = (setup.loaded, router.staff, router.roster.listings, router.roster.deactivated, groups, on_call)
    if _noted.get(commands) == seen and recorded.has_begun(commands.store):
        return
    words = {word for rule in router.rules for _, text in expressions(rule, ()) for word in _words(text)}
    config, people = _config(setup), _people(setup, words, now)

    def work(transaction: Transaction) -> None:
        anew, events = recorded.load(transaction, recorded.CONFIG) is None, []

        def swap(part: str, state: Rows) -> Rows:
            """What was recorded before."""
            before = recorded.load(transaction, part)
            if before != state:
                recorded.write(transaction, part, state)
            return {} if anew else before or {}

        def note(type: EventType, before: Rows, after: Rows, **detail: Any) -> None:
            changes = list(_changes(before, after))
            for start in range(0, len(changes) or bool(detail), _CHANGES_PER_EVENT):
                some = {"changes": changes[start : start + _CHANGES_PER_EVENT]}
                events.append(Event(type=type, at=now, detail=detail | some))

        previous, mark = swap_config(transaction, setup.digest), {"config": {"id": exact_json.digest(config)}}
        if swap(recorded.CONFIG, mark) != mark or previous != setup.digest:
            detail = {"previous": previous, "config": config} | ({"anew": True} if anew else {})
            events.append(Event(type="config_changed", at=now, detail=detail))
        note("people_changed", swap("people", people), people)
        note("on_call_changed", swap("on-call", on_call), on_call)
        tables = {name: _table(setup, name, words) for name in router.tables}
        before = swap("tables", tables)
        for name in sorted(before.keys() | tables.keys()):
            if (table := tables.get(name, {})) != before.get(name):
                rows = _rows(setup, name, table)
                note("table_changed", swap(f"table:{name}", rows), rows, table=name, **table)
        write_events(transaction, events, setup.digest)

    commands.store.transact(work)
    _noted[commands] = seen


def _words(condition: str) -> list[str]:
    """All that could be a column's name."""
    return [
        *re.findall(r"\w+", condition),
        *(each[1] for each in re.findall(r"""(["'])(.*?)\1""", condition)),
    ]


def _config(setup: Setup) -> dict[str, Any]:
    """Its people have events of their own. A connector's settings may hold a secret anywhere, as in a URL."""
    loaded = setup.loaded
    plain = loaded.config.model_dump(
        mode="json", by_alias=True, exclude_defaults=True, exclude={"people", "connectors"}
    )
    plain["connectors"] = {
        name: {
            key: value if key in ("type", "locale") or isinstance(value, bool) else HIDDEN
            for key, value in section.items()
        }
        for name, section in loaded.config.connectors.items()
    }
    # The rules stay to the letter, since they are judged again from here.
    shown = {key: value if key == "rules" else without_secret_texts(value) for key, value in plain.items()}
    scopes = {each.file: exact_json.loads(exact_json.encode(each.scope)) for each in loaded.includes}
    return shown | ({"includes": scopes} if scopes else {})


def _people(setup: Setup, words: set[str], now: float) -> Rows:
    """The record cannot be erased, so it has no mobile, and only the attributes that a rule reads."""
    router = setup.router
    roles: dict[str, list[str]] = {key: [] for key in router.staff.people}
    for role in sorted(router.staff.roles):
        for member in router.people([role], now):
            roles[member].append(role)
    people = {}
    for key, person in router.staff.people.items():
        fields = {name: getattr(person, name) for name in ("name", "email", "aliases", "manager", "deputy")}
        fields |= {"accounts": person.accounts, "roles": roles[key]}
        fields["attributes"] = {name: value for name, value in person.attributes.items() if name in words}
        people[key] = {"active": router.is_active(key)} | {
            name: each for name, each in fields.items() if each
        }
    return people


def _table(setup: Setup, name: str, words: set[str]) -> dict[str, Any]:
    source, roster = setup.router.tables[name], setup.router.roster
    if (sheet := roster.sheet(source.source_id)) is None:
        return {"rows": 0}
    return {
        "rows": len(sheet.rows),
        "digest": roster.listings[source.source_id].sheet,
        "columns": [sheet.key, *(each for each in sheet.columns if each in words and each != sheet.key)],
    }


def _rows(setup: Setup, name: str, table: Mapping[str, Any]) -> Rows:
    source = setup.router.tables.get(name)
    sheet = setup.router.roster.sheet(source.source_id) if source else None
    if sheet is None or len(sheet.rows) > MOST_ROWS:
        return {}
    return {row[sheet.key]: {each: row[each] for each in table["columns"]} for row in sheet.records()}


def _changes(before: Rows, after: Rows) -> Iterator[dict[str, Any]]:
    """Only the fields that differ. What is new has no `before`, and what has gone no `after`."""
    for key in {**before, **after}:
        old, new = before.get(key), after.get(key)
        if old != new:
            if old is not None and new is not None:
                names = [name for name in {**old, **new} if old.get(name) != new.get(name)]
                old, new = {name: old.get(name) for name in names}, {name: new.get(name) for name in names}
            yield without_secret_texts({"id": key, "before": old, "after": new})
