"""The config and the people as the record has them at some moment."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import msgspec
from pydantic import SecretStr

from handraise.bot.audit.history.recording import MOST_ROWS, Rows
from handraise.bot.config.includes import Included
from handraise.bot.config.model import Agent, Config
from handraise.bot.config.reader import Loaded
from handraise.bot.directory.setup import Setup
from handraise.model.event import Event
from handraise.routing.cel.scope import Scope
from handraise.routing.people.enrollment import EnrollmentSettings
from handraise.routing.people.person import Person
from handraise.routing.people.roster import Roster, Source
from handraise.routing.people.sources import Table
from handraise.routing.people.table_file import TableFile


class Past:
    """Give it the events in order."""

    TYPES = ("config_changed", "people_changed", "on_call_changed", "table_changed", "away", "back")

    def __init__(self, events: Iterable[Event] = ()) -> None:
        self.begins_at: float | None = None  # that of the first config on record
        self.away: dict[str, float] = {}
        self._config: dict[str, Any] = {}
        self._parsed: Config | None = None
        self._state: defaultdict[str, Rows] = defaultdict(dict)
        for event in events:
            self.see(event)

    def see(self, event: Event) -> None:
        detail = event.detail
        if event.type == "config_changed" and "config" in detail:
            self._config, self._parsed = detail["config"], None
            self.begins_at = self.begins_at or event.at
            if detail.get("anew"):
                self._state.clear()
        elif event.type in ("away", "back"):
            self.away[detail["person"]] = float(detail.get("until") or 0)
        elif event.type in self.TYPES and "changes" in detail:
            if name := detail.get("table"):
                self._state["tables"][name] = detail
            rows = self._state[f"table:{name}" if name else event.type]
            for change in detail["changes"]:
                if change["after"] is None:
                    rows.pop(change["id"], None)
                else:
                    rows[change["id"]] = rows.get(change["id"], {}) | change["after"]

    @property
    def gaps(self) -> list[str]:
        large = (name for name, each in self._state["tables"].items() if each.get("rows", 0) > MOST_ROWS)
        return [f"The table {name} had over {MOST_ROWS:,} rows, so they are not on record." for name in large]

    def setup(self, today: Loaded) -> Setup:
        """For judging only. Of `today` it has just the connectors, and the folder."""
        people = self._state["people_changed"]
        roles: dict[str, list[str]] = {name: [] for name in self._config.get("roles", {})}
        for key, person in people.items():
            for role in person.get("roles") or ():
                roles.setdefault(role, []).append(key)
        roles |= {name: each["people"] for name, each in self._state["on_call_changed"].items()}
        names = self._config.get("tables", {})
        tables = {name: Table(url=SecretStr(f"https://record.invalid/{name}")) for name in names}
        sheets = {each.source_id: sheet for name, each in tables.items() if (sheet := self._sheet(name))}
        roster = Roster(
            listings={each.source_id: Source(sheet=each.source_id) for each in tables.values()},
            sheets=sheets,
            deactivated={"": Source(people=[key for key, each in people.items() if not each["active"]])},
            away=dict(self.away),
        )
        persons = {key: _person(each) for key, each in people.items()}
        config = self._rules().model_copy(update={"people": persons, "roles": roles, "tables": tables})
        scopes = msgspec.convert(self._config.get("includes", {}), dict[str, Scope])
        includes = [Included(file, 0, scope, ()) for file, scope in scopes.items()]
        return Setup(replace(today, config=config, includes=includes), roster, today.data_dir)

    def _rules(self) -> Config:
        if self._parsed is None:
            given = self._config
            kept = {key: given[key] for key in ("rules", "timezone", "max_age") if given.get(key)}
            kept["learning"] = {"never": given.get("learning", {}).get("never", [])}
            agents = {
                name: Agent.model_construct(requester=each.get("requester"))
                for name, each in given.get("agents", {}).items()
            }
            enrollment = given.get("enrollment") and EnrollmentSettings(roles=given["enrollment"]["roles"])
            config = Config.model_validate({"rules": [{"name": "none", "autonomy": "deny"}]} | kept)
            self._parsed = config.model_copy(update={"agents": agents, "enrollment": enrollment})
        return self._parsed

    def _sheet(self, name: str) -> TableFile | None:
        table = self._state["tables"].get(name, {})
        if not (columns := table.get("columns")) or table["rows"] > MOST_ROWS:
            return None
        rows = self._state[f"table:{name}"].values()
        return TableFile(columns, columns[0], [[row.get(each) or "" for each in columns] for row in rows])


def _person(recorded: dict[str, Any]) -> Person:
    fields = {name: value for name, value in recorded.items() if value and name in Person.model_fields}
    return Person.model_construct(**fields, **recorded.get("accounts") or {})
