"""The admins' stop switch, for one agent or for all."""

from handraise.bot.desk.desk import Desk
from handraise.bot.directory.setup import Caller
from handraise.core.event import Event
from handraise.store.cases import write_events
from handraise.store.stops import Stop, load_stops, write_stops
from handraise.store.transaction import Transaction


def switch(desk: Desk, caller: Caller, via: str, agent: str, *, on: bool) -> None:
    """Once it is off, the timers release what was withheld."""
    desk.admit_admin(caller, via, "Stop")
    now, digest, by = desk.clock(), desk.setup.digest, caller.name

    def work(transaction: Transaction) -> None:
        current = load_stops(transaction)
        if (agent in current) != on:
            others = {name: stop for name, stop in current.items() if name != agent}
            write_stops(transaction, others | {agent: Stop(by, now)} if on else others)
            event = Event(type="stop_set" if on else "stop_lifted", at=now, agent=agent, by=by, via=via)
            write_events(transaction, [event], digest)

    desk.store.transact(work)
