"""Brings open cases into line with who can decide them now: a new deputy, manager, role or shift."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

from handraise.bot.commands.handler import Commands
from handraise.bot.directory.setup import Setup
from handraise.engine import lifecycle
from handraise.model.commands import Recheck
from handraise.store.requests.cases import newest_first

# What the last two passes saw. Another process may be a moment behind, so each change gets two.
_seen: WeakKeyDictionary[Commands, tuple[object, object]] = WeakKeyDictionary()


def outdated(commands: Commands) -> Iterator[str]:
    """The ids of the open cases, and those with a grant, that a `Recheck` would change."""
    setup, now = commands.setup, commands.clock()
    state, (last, before_last) = _state(setup, now), _seen.get(commands, (None, None))
    if not state == last == before_last:
        for case in newest_first(commands.store, ["open", "grants-live"], size=200):
            if lifecycle.advance(case, Recheck(), setup.router, now).case != case:
                yield case.id
        _seen[commands] = state, last


def _state(setup: Setup, now: float) -> object:
    router, roster = setup.router, setup.router.roster
    sections = (roster.groups, roster.deactivated, roster.listings)
    return (
        setup.digest,
        [{name: (each.people, each.sheet) for name, each in section.items()} for section in sections],
        [router.people([name], now) for name in router.schedules],
        router.away_now(now),
    )
