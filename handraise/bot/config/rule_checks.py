"""Whether each rule names what exists, and can be met."""

import re
from collections.abc import Collection, Iterator, Mapping

from handraise.bot.config.faults import Fault, Place
from handraise.bot.config.model import Config
from handraise.connectors.base import Connector
from handraise.engine.approvers.quorum import seat
from handraise.engine.rule import DIRECT, Lookup, Rule, Stage
from handraise.routing.cel.rewrite import PEOPLE
from handraise.routing.router import compiled
from handraise.util.spelling import nearest

_SOMEONE = "person, role or schedule"


def unknown(place: Place, name: str, what: str, known: Collection[str]) -> Iterator[Fault]:
    if name not in known:
        yield Fault(place, f"unknown {what} {name!r}; {nearest(name, known)}")


def check_via(connectors: Mapping[str, Connector], via: str, place: Place) -> Iterator[Fault]:
    if via == DIRECT:
        return
    name, colon, address = via.partition(":")
    if name not in connectors:
        yield from unknown(place, name, "connector", [*connectors, DIRECT] if not colon else connectors)
    elif colon and not connectors[name].traits.takes_address:
        yield Fault(place, f"{name} takes no address; write just {name!r}")
    elif (colon or connectors[name].traits.needs_address) and not re.fullmatch(r"[^\s@]\S*", address):
        yield Fault(place, f"put a group's id after {name + ':'!r}; to write to a person, name them in `to`")


def check_rules(config: Config, connectors: Mapping[str, Connector]) -> Iterator[Fault]:
    seen: set[str] = set()
    catch_all: str | None = None
    for index, rule in enumerate(config.rules):
        place = ("rules", index)
        if rule.name in seen:
            yield Fault((*place, "name"), f"two rules are named {rule.name!r}; rename one")
        if catch_all is not None:
            yield Fault(place, f"never reached, since {catch_all!r} has no `when`; move that rule last")
        elif rule.when is None:
            catch_all = rule.name
        seen.add(rule.name)
        for at, source in expressions(rule, place):
            yield from _expression(config, source, at)
        for at, part in _parts(rule, place):
            for number, step in enumerate(part.steps):
                for position, via in enumerate(step.via):
                    yield from check_via(connectors, via, (*at, "steps", number, "via", position))
        for at, lookup in _lookups(rule, place):
            yield from _chosen_by_agent(lookup, at)


def _parts(rule: Rule, place: Place) -> list[tuple[Place, Rule | Stage]]:
    return [(place, rule), *(((*place, "stages", index), stage) for index, stage in enumerate(rule.stages))]


def _addressees(rule: Rule, place: Place) -> Iterator[tuple[Place, str | Lookup]]:
    for at, part in _parts(rule, place):
        for number, step in enumerate(part.steps):
            yield from (((*at, "steps", number, "to", index), each) for index, each in enumerate(step.to))


def _lookups(rule: Rule, place: Place) -> list[tuple[Place, Lookup]]:
    return [(at, each) for at, each in _addressees(rule, place) if isinstance(each, Lookup)]


def expressions(rule: Rule, place: Place) -> Iterator[tuple[Place, str]]:
    yield from (((*at, "when"), part.when) for at, part in _parts(rule, place) if part.when is not None)
    yield from (((*at, "from"), lookup.expression) for at, lookup in _lookups(rule, place))


def _expression(config: Config, source: str, place: Place) -> Iterator[Fault]:
    try:
        tables = compiled(source).rewritten.tables
    except ValueError as error:
        yield Fault(place, str(error))
        return
    for name in sorted(tables - {PEOPLE}):
        yield from unknown(place, name, "table", config.tables)


def _chosen_by_agent(lookup: Lookup, place: Place) -> Iterator[Fault]:
    try:
        expression = compiled(lookup.expression)
    except ValueError:
        return
    if not (lookup.among or lookup.is_requester or expression.is_from_directory):
        yield Fault(
            place,
            "the agent could pick its own approver with this; take the name from `people` or `tables`,"
            " or limit it with `among: [ROLE]`",
        )


def check_addressees(config: Config) -> Iterator[Fault]:
    """Needs every person and role, those of `people_from` too."""
    names = {*config.people, *config.roles, *config.schedules}
    roles = {name.casefold(): members for name, members in config.roles.items()}
    for index, rule in enumerate(config.rules):
        place = ("rules", index)
        used: list[tuple[Place, str]] = [
            ((*place, key, position), name)
            for key in ("owner", "hand_over_to")
            for position, name in enumerate(getattr(rule, key))
        ]
        for at, each in _addressees(rule, place):
            used += [(at, name) for name in ([each] if isinstance(each, str) else each.among)]
        for at, part in _parts(rule, place):
            quorum = part.approvals if isinstance(part.approvals, dict) else ()
            used += [((*at, "approvals", role), role) for role in quorum]
        faults = [
            fault
            for at, name in used
            if name.casefold() not in roles
            for fault in unknown(at, name, "role" if "approvals" in at else _SOMEONE, names)
        ]
        if rule.budget is not None and not rule.every_step and "admin" not in roles:
            faults.append(Fault((*place, "budget"), "nobody is asked once this is spent; add steps"))
        yield from faults or _quorums(config, roles, rule, place)


def _quorums(config: Config, roles: Mapping[str, list[str]], rule: Rule, place: Place) -> Iterator[Fault]:
    def members(name: str) -> list[str]:
        return [name] if name in config.people else roles.get(name.casefold(), [name])

    always: list[set[str]] = []  # the seats of the stages that every request passes
    for at, part in _parts(rule, place):
        to = [each for step in part.steps for each in step.to]
        named = list(dict.fromkeys(each for name in to if isinstance(name, str) for each in members(name)))
        wanted = (
            [(named, part.approvals)]
            if isinstance(part.approvals, int)
            else [(members(role), count) for role, count in part.approvals.items()]
        )
        # Schedules, lookups and directories change, so only steps that name fixed people can be judged here.
        fixed = all(
            each in config.people for group in (named, *(each for each, _ in wanted)) for each in group
        )
        if not to or not fixed or any(isinstance(each, Lookup) for each in to):
            continue
        needed = sum(count for _, count in wanted)
        seats = [
            set(group) & set(named) for group, count in wanted for _ in range(min(count, len(named) + 1))
        ]
        together = [*always, *seats]
        if (possible := len(seat(named, seats))) < needed:
            yield Fault(
                (*at, "approvals" if needed > 1 else "steps"),
                f"this needs {needed} different people, and its steps can supply {possible}; add people",
            )
        elif always and len(seat(list(set().union(*together)), together)) < len(together):
            yield Fault(
                at, "its people are all needed in earlier stages, and nobody counts twice; add people"
            )
        elif part.when is None:
            always = together
