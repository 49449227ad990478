"""The admins' stop switch, for one agent or for all."""

from msgspec import Struct

from handraise.bot.bot import Bot
from handraise.core import exact_json
from handraise.core.event import Event
from handraise.store import keys
from handraise.store.cases import write_events
from handraise.store.transaction import Transaction

ALL = "*"


class Stop(Struct, frozen=True):
    by: str
    at: float


def is_stopped(transaction: Transaction, agent: str) -> bool:
    stops = transaction.load(keys.STOP, dict[str, Stop]) or {}
    return ALL in stops or agent in stops


def stops(bot: Bot) -> dict[str, Stop]:
    """By agent, or ALL."""
    return exact_json.decode(bot.redis.get(keys.STOP) or "{}", dict[str, Stop])


def switch(bot: Bot, agent: str, *, on: bool, by: str, via: str) -> None:
    """The caller checks that `by` is an admin. Once it is off, the timers release what was withheld."""
    now, digest = bot.clock(), bot.setup.digest

    def work(transaction: Transaction) -> None:
        current = transaction.load(keys.STOP, dict[str, Stop]) or {}
        if (agent in current) != on:
            others = {name: stop for name, stop in current.items() if name != agent}
            if remaining := others | {agent: Stop(by, now)} if on else others:
                transaction.save(keys.STOP, remaining)
            else:
                transaction.write("DEL", keys.STOP)
            event = Event(type="stop_set" if on else "stop_lifted", at=now, agent=agent, by=by, via=via)
            write_events(transaction, [event], digest)

    bot.store.transact(work)
