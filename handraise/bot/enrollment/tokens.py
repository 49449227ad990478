"""Lists the enrolled agents' tokens, and ends them: by a person's wish, by age, or with the role."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from handraise.bot.cards.wording import clock_time
from handraise.bot.commands.access import OPERATOR
from handraise.bot.commands.handler import Commands
from handraise.bot.directory.setup import Caller, Setup
from handraise.engine.rule import DIRECT, Rule, Step
from handraise.model.case import OWN_AGENT
from handraise.model.commands import Cancel
from handraise.model.event import Event
from handraise.model.request import Request
from handraise.model.view import TokenView, moment
from handraise.routing.people.enrollment import Enrollment
from handraise.store import enrollments
from handraise.store.redis.transaction import Transaction
from handraise.store.requests.cases import newest_first, write_events
from handraise.util.i18n import Phrase, translate
from handraise.util.problem import Problem

_WARNING_SECONDS = 7 * 86400


def _person_of(setup: Setup, enrollment: Enrollment) -> str:
    return setup.router.person_named(enrollment.person) or enrollment.person


def _acts_for(setup: Setup, caller: Caller) -> str | None:
    """An enrolled agent stands for its person here, since most of them have no token of their own."""
    person = caller.person or (setup.enrolled_by(caller.name) if caller.kind == "agent" else None)
    if person is None and caller != OPERATOR:
        raise Problem(403, "forbidden", "This takes a person's token, or that of an agent they enrolled.")
    return person and setup.router.person_named(person)


def _view(setup: Setup, each: Enrollment, used_at: float | None) -> TokenView:
    times = moment(each.created_at), moment(each.expires_at), moment(used_at) if used_at else None
    return TokenView(each.id, each.agent, _person_of(setup, each), *times)


def list_tokens(commands: Commands, caller: Caller) -> list[TokenView]:
    """Newest first: one's own, or everyone's for admins and auditors."""
    setup, now = commands.setup, commands.clock()
    person, uses = _acts_for(setup, caller), enrollments.read_uses(commands.store)
    sees_all = caller == OPERATOR or (caller.person and setup.router.sees_all(caller.name, now))
    found = sorted(enrollments.read_enrollments(commands.store), key=lambda each: -each.created_at)
    return [
        _view(setup, each, uses.get(each.id))
        for each in found
        if now < each.expires_at and (sees_all or _person_of(setup, each) == person)
    ]


def revoke(commands: Commands, caller: Caller, via: str, enrollment_id: str) -> TokenView:
    setup = commands.setup
    person = _acts_for(setup, caller)
    is_admin = caller == OPERATOR or (caller.person and setup.router.is_admin(caller.name, commands.clock()))
    found = enrollments.load_enrollment(commands.store.reading(), enrollment_id)
    if found is None or not (is_admin or _person_of(setup, found) == person):
        commands.record(
            "refused", person, via, command="Revoke", reason="not_found", target=enrollment_id[:64]
        )
        raise Problem(404, "not_found", Phrase("There is no such token, or it is not yours to revoke."))
    view = _view(setup, found, enrollments.read_uses(commands.store).get(found.id))
    _end(commands, [(found, "revoked")], caller.person, via)
    return view


def _end(commands: Commands, ending: Sequence[tuple[Enrollment, str]], by: str | None, via: str) -> None:
    def work(each: Enrollment, reason: str, transaction: Transaction) -> None:
        if enrollments.load_enrollment(transaction, each.id):
            enrollments.drop_enrollment(transaction, each.id)
            detail = {"enrollment": each.id, "reason": reason}
            event = Event(
                type="enrollment_ended", at=commands.clock(), agent=each.agent, by=by, via=via, detail=detail
            )
            write_events(transaction, [event], commands.setup.digest)

    for each, reason in ending:
        commands.store.transact(partial(work, each, reason))
    commands.current.look_at_roster()
    # Nobody should be left to answer an agent that can no longer hear it.
    for agent in {each.agent for each, _ in ending} - commands.setup.enrolled_agents:
        for case in newest_first(commands.store, [f"agent-open:{agent}"]):
            with suppress(Problem):
                commands.apply(case.id, Cancel("The agent's token has ended."))


def tend_tokens(commands: Commands) -> None:
    """A periodic job. A token is refused from the moment that it should be; this makes that final."""
    setup, now = commands.setup, commands.clock()
    tokens, ending, expiring = setup.router.roster.enrollments, [], []
    allowed = setup.may_enroll(now) if tokens and _knows_everyone(setup) else None
    for each in tokens:
        if now >= each.expires_at:
            ending.append((each, "expired"))
        elif allowed is not None and (person := _person_of(setup, each)) not in allowed:
            ending.append((each, "lost_role" if setup.router.is_active(person) else "left"))
        elif not each.was_warned and each.expires_at - now < _notice_period(each):
            expiring.append(each)
    if ending:
        _end(commands, ending, None, "rule")
    if expiring and setup.config.enrollment:
        _warn(commands, expiring)


def _knows_everyone(setup: Setup) -> bool:
    """An outage of a directory, or a file that is being mended, must not cost everyone their tokens."""
    config, roster = setup.config, setup.router.roster
    if config.enrollment is None:
        return False
    members = (each for role in config.enrollment.roles for each in setup.router.staff.role(role) or ())
    sources = [roster.groups.get(each) for each in members if ":" in each]
    sources += [roster.listings.get(each.source_id) for each in config.people_from]
    return all(each and each.read_at and not each.failing_since for each in sources)


def _notice_period(enrollment: Enrollment) -> float:
    return min(_WARNING_SECONDS, (enrollment.expires_at - enrollment.created_at) / 4)


def _warn(commands: Commands, expiring: list[Enrollment]) -> None:
    setup, uses = commands.setup, enrollments.read_uses(commands.store)
    newest: defaultdict[str, float] = defaultdict(float)
    for each in setup.router.roster.enrollments:
        newest[each.agent] = max(newest[each.agent], each.created_at)

    def note(warned: Enrollment, transaction: Transaction) -> None:
        if enrollments.load_enrollment(transaction, warned.id):
            enrollments.write_enrollment(transaction, replace(warned, was_warned=True))

    for each in expiring:
        if uses.get(each.id, each.created_at) >= newest[each.agent]:  # or else a later one has replaced it
            person = _person_of(setup, each)
            locale, until = setup.locale(person=person), clock_time(each.expires_at, setup)
            notice = Request(
                "handraise.token",
                translate(locale, "The token of {agent} expires at {time}", agent=each.agent, time=until),
                kind="notify",
                risk="low",
                reasoning=translate(
                    locale, "On that machine, run `handraise enroll` again, or `handraise hook install`."
                ),
                key=f"expiry-{each.id}",  # so that several hosts send one
            )
            rule = Rule(name=notice.action, steps=[Step(to=[person], via=[DIRECT])])
            with suppress(Problem):
                commands.submit(OWN_AGENT, notice, own_rule=rule)
        commands.store.transact(partial(note, each))
    commands.current.look_at_roster()
