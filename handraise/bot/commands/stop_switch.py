"""The admins' stop switch, for one agent or for all."""

from handraise.bot.commands.handler import Desk
from handraise.bot.directory.setup import Caller
from handraise.model.commands import Actor, Overrule, Tick
from handraise.model.event import Event
from handraise.store.coordination.stops import ALL, Stop, load_stops, make_open_due, read_stops, write_stops
from handraise.store.redis.transaction import Transaction
from handraise.store.requests.cases import newest_first, write_events
from handraise.util import limits
from handraise.util.i18n import Phrase
from handraise.util.problem import Problem, invalid


def switch(desk: Desk, caller: Caller, via: str, agent: str, *, on: bool) -> None:
    """Once it is off, the timers release what was withheld."""
    desk.admit_admin(caller, via, "Stop")
    now, digest, by = desk.clock(), desk.setup.digest, caller.name

    def work(transaction: Transaction) -> None:
        current = load_stops(transaction)
        if (agent in current) != on:
            others = {name: stop for name, stop in current.items() if name != agent}
            write_stops(transaction, others | {agent: Stop(by, now)} if on else others)
            make_open_due(transaction, agent)  # A tick then tells each one's cards and its agent.
            event = Event(type="stop_set" if on else "stop_lifted", at=now, agent=agent, by=by, via=via)
            write_events(transaction, [event], digest)

    _end_grants(desk)  # first too, in case whoever set the switch died before this
    desk.store.transact(work)
    _end_grants(desk)


def _end_grants(desk: Desk) -> None:
    """Of the agents that are stopped. None is used meanwhile, but none may outlast the stop."""
    stops = read_stops(desk.store)
    for case in newest_first(desk.store, ["grants-live"]) if stops else ():
        if stops.keys() & {ALL, case.agent}:
            desk.apply(case.id, Tick())


def reject_all(desk: Desk, caller: Caller, via: str, agent: str, feedback: str) -> int:
    """All that one agent has open, each as a decision of its own. Returns how many."""
    desk.admit_admin(caller, via, "Overrule")
    if len(feedback) > limits.FEEDBACK_LENGTH:
        raise invalid(Phrase("Enter at most {limit} characters.", limit=limits.FEEDBACK_LENGTH))
    command, done = Overrule(Actor(caller.name, via, signed_in=True), feedback.strip() or None), 0
    for case in newest_first(desk.store, [f"agent-open:{agent}"]):
        try:
            desk.apply(case.id, command)
            done += 1
        except Problem as problem:
            if problem.code != "closed":  # Someone was quicker.
                raise
    return done
