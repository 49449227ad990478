"""Someone says that they are away, or back."""

from datetime import date, datetime, timedelta

from handraise.bot.commands.handler import Commands
from handraise.bot.directory.setup import Caller, Setup
from handraise.engine.rule import seconds_in
from handraise.model.event import Event
from handraise.model.view import AbsenceView, moment
from handraise.routing.oncall.schedule import in_zone, read_moment
from handraise.store.directory import load_absences, write_absences
from handraise.store.redis.transaction import Transaction
from handraise.store.requests.cases import write_events
from handraise.store.store import Store
from handraise.util import limits
from handraise.util.i18n import Phrase
from handraise.util.problem import Problem, invalid_fields


def set_away(commands: Commands, caller: Caller, via: str, name: str, until: str | None) -> AbsenceView:
    """With `until` None, they are back. Open requests follow within seconds, through `timers.recheck`."""
    setup, now = commands.setup, commands.clock()
    person = setup.router.person_named(name)
    if person is None or person != caller.person:
        commands.admit_admin(caller, via, "Away")
    if person is None:
        raise Problem(404, "not_found", Phrase("There is no such person."))
    end = None if until is None else _end(setup, until, now)

    def work(transaction: Transaction) -> None:
        before = {each: time for each, time in load_absences(transaction).items() if time > now}
        others = {each: time for each, time in before.items() if setup.router.person_named(each) != person}
        after = others if end is None else others | {person: end}
        if after != before:
            write_absences(transaction, after)
            detail = {"person": person, "until": end, "deputy": setup.router.deputy_of(person)}
            event = Event(type="away" if end else "back", at=now, by=caller.person, via=via, detail=detail)
            write_events(transaction, [event], setup.digest)

    commands.store.transact(work)
    commands.current.look_at_roster()
    return absence_of(commands.store, setup, person, now)


def absence_of(store: Store, setup: Setup, person: str, now: float) -> AbsenceView:
    router, absences = setup.router, load_absences(store.reading()).items()
    away = {router.person_named(each) or each: end for each, end in absences if end > now}
    end, deputy = away.get(person), router.deputy_of(person)
    return AbsenceView(
        person,
        moment(end) if end else None,
        deputy,
        deputy_is_out=deputy is not None and (deputy in away or not router.is_active(deputy)),
        uncovered=[each for each in away if end and router.deputy_of(each) == person],
    )


def _end(setup: Setup, until: str, now: float) -> float:
    """A day alone is the last day away, as in "away until Friday"."""
    try:
        when = read_moment(until)
        when += timedelta(days=":" not in until)
        end = in_zone(when, setup.config.timezone).timestamp()
    except ValueError:
        end = now + (seconds_in(until) or 0)
    if not now < end <= now + limits.LONGEST_SECONDS:
        example = date.fromordinal(datetime.fromtimestamp(now, setup.config.timezone).toordinal() + 3)
        error = Phrase(
            "Give your last day away, such as {day}, or a length such as 4h or 3d, within the coming year.",
            day=example.isoformat(),
        )
        raise invalid_fields({"until": error})
    return end
