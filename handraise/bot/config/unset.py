"""Reads a config where its secrets are not at hand, as in CI. What decides routing must still be set."""

from typing import Any

from handraise.bot.config.faults import Fault, Place

_ROUTING = ("rules", "roles", "timezone", "requester", "manager", "deputy", "file", "key", "rotation", "type")
_SOURCES = ("schedules", "people_from", "tables", "secret_key")
_STAND_IN = "https://unset.invalid/"


def do_without(plain: dict[str, Any], missing: list[Fault]) -> list[Fault]:
    """Changes `plain` to do without these variables. Returns those that it could do without."""
    spared = [each for each in missing if not set(each.place) & set(_ROUTING)]
    for place, _ in spared:
        if place[0] in _SOURCES:
            _parent(plain, place)[place[-1]] = _STAND_IN + ".".join(map(str, place))
        elif place[0] in ("agents", "people", "services") and len(place) > 2:
            _parent(plain, place[:3]).pop(place[2], None)
        elif place[0] != "connectors":
            plain.pop(str(place[0]), None)
    return spared


def _parent(node: Any, place: Place) -> Any:
    for part in place[:-1]:
        node = node[part]
    return node


def is_about_unset(fault: Fault, unset: list[Fault]) -> bool:
    """Whether it lies at an unset value, or at a section that holds one."""
    return any(tuple(each.place[: len(fault.place)]) == tuple(fault.place) for each in unset)
