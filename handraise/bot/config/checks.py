"""Whether the parts of a config fit together: every name is defined, and every rule can be met."""

from collections.abc import Iterator, Mapping

from handraise.bot.config.faults import Fault, Place
from handraise.bot.config.model import Config
from handraise.bot.config.rule_checks import check_addressees, check_rules, check_via, unknown
from handraise.connectors.base import Connector, Directory, Lists, Tells
from handraise.model.case import OWN_AGENT
from handraise.routing.people.merge import MergedPeople, circle_in
from handraise.routing.people.person import NAME, PLATFORMS, Person
from handraise.store.redis.connection import from_url

_VIA_NAMES = ("web", "api", "rule", "timeout", "grant", "direct")


def cross_check(config: Config, connectors: Mapping[str, Connector]) -> Iterator[Fault]:
    yield from _names(config)
    yield from _credentials(config)
    yield from _stores(config)
    yield from _people(config, connectors)
    tellers = [name for name, connector in connectors.items() if isinstance(connector, Tells)]
    for index, name in enumerate(config.sign_in.links_via or []):
        yield from unknown(("sign_in", "links_via", index), name, "connector", tellers)
    for index, via in enumerate(config.learning.via or []):
        yield from check_via(connectors, via, ("learning", "via", index))
    yield from check_rules(config, connectors)
    # People from elsewhere change while it runs, and the service must start without them.
    if not config.people_from:
        staff = MergedPeople(config.people, config.roles, {}, (), {}, config.schedules)
        yield from check_everyone(config, staff)


def check_everyone(config: Config, staff: MergedPeople) -> Iterator[Fault]:
    """Each person who is named exists. `config` has all that `staff` has."""
    people = config.people
    for name, members in config.roles.items():
        for index, member in enumerate(members):
            if ":" not in member:
                yield from unknown(("roles", name, index), member, "person", people)
    for name, schedule in config.schedules.items():
        for index, member in enumerate(schedule.rotation.people if schedule.rotation else []):
            yield from unknown(("schedules", name, "rotation", "people", index), member, "person", people)
        for index, override in enumerate(schedule.overrides):
            yield from unknown(("schedules", name, "overrides", index), override.person, "person", people)
    roles = {name.casefold() for name in config.roles}
    for index, role in enumerate(config.enrollment.roles if config.enrollment else []):
        if role.casefold() not in roles:
            yield from unknown(("enrollment", "roles", index), role, "role", config.roles)
    links: list[tuple[Place, str | None]] = [
        (("people", name, key), getattr(person, key))
        for name, person in people.items()
        for key in ("manager", "deputy")
    ]
    if not config.people_from:  # With it, people leave without a change to the config.
        links += [(("agents", name, "requester"), agent.requester) for name, agent in config.agents.items()]
    for place, other in links:
        if other is not None and staff.named(other, by_name=place[0] == "people") is None:
            yield from unknown(place, other, "person", people)
    if not config.people_from and (
        circle := circle_in({key: each.manager for key, each in staff.people.items()})
    ):
        chain = " > ".join([*circle, circle[0]])
        yield Fault(("people", circle[0], "manager"), f"managers go in a circle ({chain}); correct one")
    yield from check_addressees(config)


def _names(config: Config) -> Iterator[Fault]:
    taken: dict[str, str] = {}
    for section in ("agents", "connectors", "people", "roles", "schedules", "services"):
        for name in getattr(config, section):
            if not NAME.fullmatch(name):
                yield Fault((section, name), "a name is up to 64 letters, digits and . @ + - _")
            if section in ("people", "roles", "schedules") and taken.setdefault(name, section) != section:
                yield Fault((section, name), f"{name!r} is also under {taken[name]}; rename one")
    spelled: dict[str, str] = {}
    for name in config.roles:
        if (first := spelled.setdefault(name.casefold(), name)) != name:
            yield Fault(("roles", name), f"this is the role {first!r} again, in other letters; join the two")
    if OWN_AGENT in config.agents:
        yield Fault(("agents", OWN_AGENT), "Handraise uses this name for its own requests; pick another")
    for name in set(config.connectors) & set(_VIA_NAMES):
        yield Fault(("connectors", name), "this name is reserved; pick another")


def _credentials(config: Config) -> Iterator[Fault]:
    holders: dict[str, str] = {}
    for section in ("agents", "people", "services"):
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
            known = {*Person.model_fields, *connectors, *PLATFORMS}
            yield from unknown(("people", name, key), key, "key", known)
        ids = {**person.accounts, "email": (person.email or "").casefold(), "mobile": person.mobile or ""}
        for key, value in ids.items():
            if value and (first := owners.setdefault((key, value), name)) != name:
                yield Fault(("people", name, key), f"{first} has this too, and one person must count once")
    for name, members in config.roles.items():
        for index, member in enumerate(members):
            connector, colon, _ = member.partition(":")
            if colon:
                directories = [each for each, found in connectors.items() if isinstance(found, Directory)]
                yield from unknown(("roles", name, index), connector, "chat connector", directories)
    listers = [name for name, found in connectors.items() if isinstance(found, Lists)]
    for index, source in enumerate(config.people_from):
        if source.group is not None:
            yield from unknown(
                ("people_from", index), source.group.partition(":")[0], "chat connector", listers
            )
    hooks = [name for name, connector in connectors.items() if connector.traits.wants_data]
    for name, agent in config.agents.items():
        for hook in agent.webhooks:
            yield from unknown(("agents", name, "webhooks"), hook, "webhook connector", hooks)
