"""The admins' stop switch, for one agent or for all."""

from collections.abc import Collection, Iterator

from handraise.bot.commands.handler import Commands
from handraise.bot.directory.setup import Caller
from handraise.engine.actions.revoke import standing_yes
from handraise.model.case import Case
from handraise.model.commands import Actor, Overrule, Tick
from handraise.model.event import Event
from handraise.store.coordination.stops import ALL, Stop, load_stops, make_open_due, read_stops, write_stops
from handraise.store.redis.transaction import Transaction
from handraise.store.requests.cases import agents_with_unclaimed, newest_first, write_events
from handraise.util import limits
from handraise.util.i18n import Phrase
from handraise.util.problem import Problem, invalid


def switch(commands: Commands, caller: Caller, via: str, agent: str, *, on: bool) -> None:
    """Once it is off, the timers release what was withheld."""
    commands.admit_admin(caller, via, "Stop")
    now, digest, by = commands.clock(), commands.setup.digest, caller.name

    def work(transaction: Transaction) -> None:
        current = load_stops(transaction)
        if (agent in current) != on:
            others = {name: stop for name, stop in current.items() if name != agent}
            write_stops(transaction, others | {agent: Stop(by, now)} if on else others)
            make_open_due(transaction, agent)  # A tick then tells each one's cards and its agent.
            event = Event(type="stop_set" if on else "stop_lifted", at=now, agent=agent, by=by, via=via)
            write_events(transaction, [event], digest)

    _end_grants(commands)  # first too, in case whoever set the switch died before this
    commands.store.transact(work)
    _end_grants(commands)


def _end_grants(commands: Commands) -> None:
    """Of the agents that are stopped. None is used meanwhile, but none may outlast the stop."""
    stops = read_stops(commands.store)
    for case in newest_first(commands.store, ["grants-live"]) if stops else ():
        if stops.keys() & {ALL, case.agent}:
            commands.apply(case.id, Tick())


def held_back(commands: Commands, agents: Collection[str], before: str | None = None) -> Iterator[Case]:
    """The yeses that a stop keeps from these agents, newest first: those given under it, and earlier ones
    that are not yet claimed. Among the agents, ALL stands for any.
    """
    store, now = commands.store, commands.clock()
    names = agents_with_unclaimed(store) if ALL in agents else agents
    for case in newest_first(store, ["withheld", *(f"unclaimed:{each}" for each in names)], before):
        is_of_use = standing_yes(case) is not None and now <= (case.valid_until or now)
        if (ALL in agents or case.agent in agents) and (case.withheld or is_of_use):
            yield case


def reject_all(commands: Commands, caller: Caller, via: str, agent: str, feedback: str) -> int:
    """All that one agent has open, each as a decision of its own. Returns how many."""
    commands.admit_admin(caller, via, "Overrule")
    if len(feedback) > limits.FEEDBACK_LENGTH:
        raise invalid(Phrase("Enter at most {limit} characters.", limit=limits.FEEDBACK_LENGTH))
    command, done = Overrule(Actor(caller.name, via, signed_in=True), feedback.strip() or None), 0
    for case in newest_first(commands.store, [f"agent-open:{agent}"]):
        try:
            commands.apply(case.id, command)
            done += 1
        except Problem as problem:
            if problem.code != "closed":  # Someone was quicker.
                raise
    return done
