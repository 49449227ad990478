"""Whether the parts of a config fit together: every name is defined, and every rule can be met."""

import re
from collections.abc import Collection, Iterator, Mapping

from handraise.bot.config.faults import Fault, Place
from handraise.bot.config.model import OWN_AGENT, Config
from handraise.connectors.base import Connector, Directory, Tells
from handraise.core.eligibility import seat
from handraise.core.rule import Rule
from handraise.core.spelling import nearest
from handraise.routing.people import Person
from handraise.routing.router import compiled
from handraise.store.connection import from_url

_NAME = re.compile(r"\w[\w.@+-]{0,63}")
_VIA_NAMES = ("web", "api", "rule", "timeout")


def cross_check(config: Config, connectors: Mapping[str, Connector]) -> Iterator[Fault]:
    yield from _names(config)
    yield from _credentials(config)
    yield from _stores(config)
    yield from _people(config, connectors)
    tellers = [name for name, connector in connectors.items() if isinstance(connector, Tells)]
    for index, name in enumerate(config.sign_in.links_via or []):
        yield from _unknown(("sign_in", "links_via", index), name, "connector", tellers)
    for index, via in enumerate(config.learning.via or []):
        yield from _via(connectors, via, ("learning", "via", index))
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
        yield from _rule(config, connectors, rule, place)


def _unknown(place: Place, name: str, what: str, known: Collection[str]) -> Iterator[Fault]:
    if name not in known:
        yield Fault(place, f"unknown {what} {name!r}; {nearest(name, known)}")


def _names(config: Config) -> Iterator[Fault]:
    taken: dict[str, str] = {}
    for section in ("agents", "connectors", "people", "roles", "schedules"):
        for name in getattr(config, section):
            if not _NAME.fullmatch(name):
                yield Fault((section, name), "a name is up to 64 letters, digits and . @ + - _")
            if section in ("people", "roles", "schedules") and taken.setdefault(name, section) != section:
                yield Fault((section, name), f"{name!r} is also under {taken[name]}; rename one")
    if OWN_AGENT in config.agents:
        yield Fault(("agents", OWN_AGENT), "Handraise uses this name for its own requests; pick another")
    for name in set(config.connectors) & set(_VIA_NAMES):
        yield Fault(("connectors", name), "this name is reserved; pick another")


def _credentials(config: Config) -> Iterator[Fault]:
    holders: dict[str, str] = {}
    for section in ("agents", "people"):
        for name, holder in getattr(config, section).items():
            for token in holder.token:
                first = holders.setdefault(token.get_secret_value(), f"{section}.{name}")
                if first != f"{section}.{name}":
                    yield Fault((section, name, "token"), f"{first} has the same token; give each its own")
    for key in config.secret_key:
        if len(key.get_secret_value()) < 32:
            yield Fault(("secret_key",), "this must be 32 characters or more; try `openssl rand -hex 32`")


def _stores(config: Config) -> Iterator[Fault]:
    if config.redis:
        try:
            from_url(config.redis.get_secret_value())
        except ValueError as error:
            yield Fault(("redis",), str(error))
    if config.storage and not config.secret_key:
        yield Fault(
            ("storage",), "hosts that share a bucket must share `secret_key`; try `openssl rand -hex 32`"
        )


def _people(config: Config, connectors: Mapping[str, Connector]) -> Iterator[Fault]:
    owners: dict[tuple[str, str], str] = {}
    for name, person in config.people.items():
        for key in person.accounts:
            # An id for a platform that is not connected yet is harmless; a misspelt key is not.
            known = {*Person.model_fields, *connectors, "slack", "feishu", "dingtalk"}
            yield from _unknown(("people", name, key), key, "key", known)
        ids = {**person.accounts, "email": (person.email or "").casefold(), "mobile": person.mobile or ""}
        for key, value in ids.items():
            if value and (first := owners.setdefault((key, value), name)) != name:
                yield Fault(("people", name, key), f"{first} has this too, and one person must count once")
    for name, members in config.roles.items():
        for index, member in enumerate(members):
            connector, colon, _ = member.partition(":")
            if colon:
                directories = [each for each, found in connectors.items() if isinstance(found, Directory)]
                yield from _unknown(("roles", name, index), connector, "chat connector", directories)
            else:
                yield from _unknown(("roles", name, index), member, "person", config.people)
    for name, schedule in config.schedules.items():
        for index, member in enumerate(schedule.rotation.people if schedule.rotation else []):
            yield from _unknown(
                ("schedules", name, "rotation", "people", index), member, "person", config.people
            )
        for index, override in enumerate(schedule.overrides):
            yield from _unknown(
                ("schedules", name, "overrides", index), override.person, "person", config.people
            )
    hooks = [name for name, connector in connectors.items() if connector.traits.wants_data]
    for name, agent in config.agents.items():
        for hook in agent.webhooks:
            yield from _unknown(("agents", name, "webhooks"), hook, "webhook connector", hooks)


def _rule(config: Config, connectors: Mapping[str, Connector], rule: Rule, place: Place) -> Iterator[Fault]:
    if rule.when is not None:
        try:
            compiled(rule.when)
        except ValueError as error:
            yield Fault((*place, "when"), str(error))
    names = {*config.people, *config.roles, *config.schedules}
    faults = [
        fault
        for index, name in enumerate(rule.owner)
        for fault in _unknown((*place, "owner", index), name, "person, role or schedule", names)
    ]
    for number, step in enumerate(rule.steps):
        for index, name in enumerate(step.to):
            faults += _unknown(
                (*place, "steps", number, "to", index), name, "person, role or schedule", names
            )
        for index, via in enumerate(step.via):
            faults += _via(connectors, via, (*place, "steps", number, "via", index))
    for role in rule.approvals if isinstance(rule.approvals, dict) else ():
        faults += _unknown((*place, "approvals", role), role, "role", names)
    if rule.budget is not None and not rule.steps and "admin" not in config.roles:
        faults.append(Fault((*place, "budget"), "nobody is asked once this is spent; add steps"))
    yield from faults or _quorum(config, rule, place)


def _via(connectors: Mapping[str, Connector], via: str, place: Place) -> Iterator[Fault]:
    name, colon, address = via.partition(":")
    if name not in connectors:
        yield from _unknown(place, name, "connector", connectors)
    elif colon and not connectors[name].traits.takes_address:
        yield Fault(place, f"{name} takes no address; write just {name!r}")
    elif (colon or connectors[name].traits.needs_address) and not re.fullmatch(r"[^\s@]\S*", address):
        yield Fault(place, f"put a group's id after {name + ':'!r}; to write to a person, name them in `to`")


def _quorum(config: Config, rule: Rule, place: Place) -> Iterator[Fault]:
    def members(name: str) -> list[str]:
        return config.roles.get(name, [name])

    named = list(dict.fromkeys(each for step in rule.steps for name in step.to for each in members(name)))
    seats = (
        [named] * min(rule.approvals, len(named) + 1)
        if isinstance(rule.approvals, int)
        else [
            members(role) for role, count in rule.approvals.items() for _ in range(min(count, len(named) + 1))
        ]
    )
    # Schedules and directories change, so only a rule that names fixed people can be judged here.
    fixed = all(each in config.people for group in (named, *seats) for each in group)
    if rule.steps and fixed and (possible := len(seat(named, seats))) < rule.needed:
        yield Fault(
            (*place, "approvals" if rule.needed > 1 else "steps"),
            f"this needs {rule.needed} different people, and its steps can supply {possible}; add people",
        )
