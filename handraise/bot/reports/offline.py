"""A config with its own files and nothing else: no secrets, Redis or network. For `check` and `test`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace as changed
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from handraise.bot.config.checks import check_everyone
from handraise.bot.config.faults import ConfigError, Fault
from handraise.bot.config.reader import Loaded, load_config
from handraise.bot.config.rule_checks import expressions
from handraise.bot.directory.fetching import Unreadable
from handraise.bot.directory.listings import sources_of, with_files
from handraise.bot.directory.roster import is_remote, read_schedule
from handraise.bot.directory.setup import Setup
from handraise.engine.rule import split_name
from handraise.routing.cel.implication import reads_arguments_first
from handraise.routing.cel.index import shadows
from handraise.routing.cel.rewrite import PEOPLE
from handraise.routing.oncall.calendar import BrokenCalendar
from handraise.routing.people.roster import Roster
from handraise.routing.people.sources import TableFileSource
from handraise.routing.router import compiled
from handraise.util.spelling import nearest


class Offline(NamedTuple):
    setup: Setup
    errors: list[str]  # in its files
    unread: list[str]  # the sources that only the network has


def open_offline(
    path: Path, now: float, people: Sequence[Path] = (), tables: Mapping[str, Path] = {}
) -> Offline:
    """`people` and `tables` are files that stand in for sources on the network."""
    loaded = _with_stand_ins(load_config(path, needs_secrets=False), people, tables)
    roster, errors = with_files(loaded, Roster(), now)
    config = loaded.config
    unread = [each.title for each in sources_of(loaded) if each.file is None]
    unread += [member for members in config.roles.values() for member in members if ":" in member]
    unread += [f"schedule {name}" for name, each in config.schedules.items() if is_remote(each)]
    return Offline(
        Setup(loaded, roster, loaded.data_dir), loaded.include_errors + errors, list(dict.fromkeys(unread))
    )


def _with_stand_ins(loaded: Loaded, people: Sequence[Path], tables: Mapping[str, Path]) -> Loaded:
    config = loaded.config
    sources, known = list(config.people_from), dict(config.tables)
    if people:
        sources = [each for each in sources if each.file] + [
            TableFileSource(file=str(p.resolve())) for p in people
        ]
    for name, file in tables.items():
        if name not in known:
            raise ConfigError(f"--table: unknown table {name!r}; {nearest(name, known)}")
        known[name] = type(known[name])(
            file=str(file.resolve()), key=known[name].key, columns=known[name].columns
        )
    return changed(loaded, config=config.model_copy(update={"people_from": sources, "tables": known}))


def with_calendars(setup: Setup, at: float) -> tuple[Setup, list[str]]:
    """With the calendar files read around `at`, and what is wrong with them."""
    schedules, errors = {}, []
    for name, schedule in setup.config.schedules.items():
        if schedule.ical and not is_remote(schedule):
            try:
                schedules[schedule.source_id] = read_schedule(setup, schedule, at)
                problems = schedules[schedule.source_id].problems
            except (BrokenCalendar, Unreadable) as error:
                problems = [str(error)]
            errors += [f"schedules.{name}: {problem}" for problem in problems]
    if not schedules:
        return setup, errors
    return Setup(setup.loaded, replace(setup.router.roster, schedules=schedules), setup.data_dir), errors


def policy_faults(path: Path, setup: Setup) -> list[str]:
    """What the service can start with, and is still a mistake."""
    has_everyone = all(setup.router.roster.sheet(each.source_id) for each in setup.config.people_from)
    faults = [*_shadowed(setup), *_columns(setup, has_everyone)]
    if setup.config.people_from and has_everyone:
        faults += check_everyone(setup.config, setup.router.staff)
        faults += [Fault(("people_from",), each) for each in setup.router.staff.problems[:20]]
    return setup.loaded.located(path, faults)


def policy_warnings(path: Path, setup: Setup) -> list[str]:
    """What is allowed, and is seldom meant."""
    rules, scopes, found = setup.config.rules, setup.router.scopes, []
    for number, rule in enumerate(rules):
        scope = scopes.get(split_name(rule.name)[0] or "")
        has_one_action = scope is not None and len(scope.actions) == 1 and "*" not in scope.actions[0]
        if rule.when and not has_one_action and reads_arguments_first(compiled(rule.when).shape):
            message = (
                f"{rule.name!r} reads an argument without first testing the action, so it can match or refuse"
                ' other actions; begin it with action == "…" &&'
            )
            found.append(Fault(("rules", number, "when"), message))
    return setup.loaded.located(path, found)


def _shadowed(setup: Setup) -> Iterator[Fault]:
    rules = setup.config.rules
    for number, first in shadows(setup.router.shapes).items():
        if any(rules[first] in each.rules for each in setup.loaded.includes if not each.data):
            continue  # it only stands in for a broken file
        yield Fault(
            ("rules", number),
            f"{rules[number].name!r} is never reached: {rules[first].name!r} comes first and shadows it,"
            " matching all that it does; move it above that rule",
        )


def _columns(setup: Setup, has_everyone: bool) -> Iterator[Fault]:
    router = setup.router
    known = {
        name: sheet.columns
        for name, each in router.tables.items()
        if (sheet := router.roster.sheet(each.source_id))
    }
    known |= {PEOPLE: list(router.staff.blank_row)} if has_everyone else {}
    for index, rule in enumerate(router.rules):
        for place, source in expressions(rule, ("rules", index)):
            for table, column in sorted(compiled(source).rewritten.columns):
                if table in known and column not in known[table]:
                    yield Fault(
                        place,
                        f"{table or 'people'} has no column {column!r}; {nearest(column, known[table])}"
                        " If it has another heading, name that under the source's `columns`",
                    )
