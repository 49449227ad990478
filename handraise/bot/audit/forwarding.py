"""Sends the record on to other programs. Each has its place in it, so an outage only makes it late."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

from handraise.bot.audit.lines import Entry
from handraise.bot.audit.tail import entries_after
from handraise.bot.commands.alerts import to_admins
from handraise.bot.commands.handler import Commands
from handraise.connectors.base import DeliveryError, TakesRecord
from handraise.model.case import OWN_AGENT
from handraise.model.request import Request
from handraise.store.audit import recorded
from handraise.store.audit.record import read_head
from handraise.store.coordination.lease import Lease
from handraise.util.i18n import translate
from handraise.util.problem import Problem

_PAGE, _TURN_SECONDS = 500, 5
_LONGEST_PAUSE, _TELL_AFTER = 300, 600

log = logging.getLogger("handraise.audit")


class _Outage(NamedTuple):
    since: float
    until: float  # when to try again


_outages: WeakKeyDictionary[Commands, dict[str, _Outage]] = WeakKeyDictionary()


def forward_record(commands: Commands) -> None:
    """A periodic job."""
    for name, connector in commands.setup.connectors.items():
        if isinstance(connector, TakesRecord) and connector.takes_record:
            follow(commands, name, partial(_post, connector), at_once=1)


def _post(connector: TakesRecord, entries: list[Entry]) -> None:
    for each in entries:
        connector.send_entry(each.seq, each.hash, each.event)


def follow(
    commands: Commands, name: str, send: Callable[[list[Entry]], None], *, at_once: int = _PAGE
) -> None:
    """Gives `send` each entry at least once, in order. It raises DeliveryError to get them again later."""
    store, outages = commands.store, _outages.setdefault(commands, {})
    outage = outages.get(name)
    if outage and commands.clock() < outage.until <= commands.clock() + _LONGEST_PAUSE:
        return
    if recorded.read_place(store, name) >= read_head(store).seq:
        return
    with Lease(store, f"forwarding:{name}", 30).kept() as held:
        place, until = recorded.read_place(store, name), time.monotonic() + _TURN_SECONDS
        try:
            while held and time.monotonic() < until and (entries := entries_after(store, place, _PAGE)):
                for start in range(0, len(entries), at_once):
                    send(some := entries[start : start + at_once])
                    place = some[-1].seq
                    outages.pop(name, None)
                    if time.monotonic() > until:
                        break
        except (DeliveryError, Problem) as error:
            _wait(commands, name, error)
        finally:
            if held:
                recorded.write_place(store, name, place)


def _wait(commands: Commands, name: str, error: Exception) -> None:
    setup, now, outages = commands.setup, commands.clock(), _outages[commands]
    since = outages[name].since if name in outages else now
    pause = getattr(error, "retry_after", None) or max(now - since, 1)
    outages[name] = _Outage(since, now + min(pause, _LONGEST_PAUSE))
    log.warning("The record is not reaching %s, and is sent again: %s", name, error)
    if now - since >= _TELL_AFTER:
        title = translate(setup.config.locale, "The record is not reaching {name}", name=name)
        key = f"forwarding-{name}-{now // 86400:.0f}"
        notice = Request("handraise.record", title, kind="notify", reasoning=str(error), key=key)
        with suppress(Problem):
            commands.submit(OWN_AGENT, notice, own_rule=to_admins(setup, notice.action))
