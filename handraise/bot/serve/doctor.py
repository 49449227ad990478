"""Checks a whole set-up against the real Redis and platforms."""

import time
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urlsplit

import httpx

from handraise.bot.cards.wording import clock_time
from handraise.bot.commands.handler import Commands
from handraise.bot.directory.contacts import contact_of
from handraise.bot.directory.roster import listing_states, refresh_roster
from handraise.bot.directory.setup import Setup
from handraise.connectors.base import Connector, DeliveryError, Diagnoses, Finding, Finds
from handraise.engine.rule import DIRECT, Rule, Step
from handraise.model.case import OWN_AGENT
from handraise.model.commands import Cancel
from handraise.model.request import Request
from handraise.store.delivery.queues import has_workers
from handraise.store.health import weaknesses
from handraise.store.redis.connection import StoreError
from handraise.store.requests.lookup import find_case, find_deliveries
from handraise.store.store import Store
from handraise.util.i18n import translate
from handraise.util.problem import Problem
from handraise.util.proxies import is_loopback, proxied

_WEEK = 7 * 86400
_GAP_STEP = 300
_MOST_GAPS = 5


def examine(commands: Commands) -> Iterator[Finding]:
    try:
        found = weaknesses(commands.store, commands.setup.config.redis_accept_loss)
    except StoreError as error:
        fix = (
            "Check `redis:` in the config."
            if commands.setup.config.redis
            else "Start `handraise serve` first."
        )
        yield Finding(False, "Redis", f"It does not answer ({error}). {fix}")
        return
    accepted = ", ".join(commands.setup.config.redis_accept_loss)
    fine = f"answers; the config accepts loss by {accepted}" if accepted else "keeps every write"
    yield from [Finding(each.weight == "unknown", "Redis", each.text) for each in found] or [
        Finding(True, "Redis", fine)
    ]
    if any(each.weight == "unfit" for each in found):
        return
    refresh_roster(commands.store, commands.setup, commands.clock(), force=True)
    commands.current.reload()
    yield _public_url(commands.setup)
    for connector in commands.setup.connectors.values():
        yield from _connector(commands, connector)
    yield from _rosters(commands.setup, commands.clock())


def _public_url(setup: Setup) -> Finding:
    url, mails = (
        urlsplit(setup.public_url),
        any(each.traits.personal_links for each in setup.connectors.values()),
    )
    if mails and is_loopback(url.hostname or ""):
        return Finding(
            False,
            "public_url",
            f"Links in mail would lead to {url.geturl()}. Set it to an address that approvers can open.",
        )
    if mails and url.scheme != "https":
        return Finding(False, "public_url", "A link in a mail is a credential. Serve it over https.")
    try:
        with httpx.Client(transport=proxied(httpx.HTTPTransport), timeout=10) as http:
            http.get(f"{setup.public_url}/healthz").raise_for_status()
    except httpx.HTTPError as error:
        return Finding(
            False,
            "public_url",
            f"{setup.public_url} does not reach Handraise ({error}). Check `serve` and the proxy.",
        )
    return Finding(True, "public_url", setup.public_url)


def _steps_via(setup: Setup, connector: str) -> list[tuple[Step, str]]:
    steps = [step for rule in setup.config.rules for step in rule.every_step]
    return [(step, via) for step in steps for via in step.via if via.partition(":")[0] == connector]


def _ever_asked(setup: Setup, now: float, names: list[str]) -> list[str]:
    """In the coming week."""
    hours = range(0, _WEEK, 3600) if setup.config.schedules.keys() & set(names) else [0]
    return list(
        dict.fromkeys(person for ahead in hours for person in setup.router.people(names, now + ahead))
    )


def _connector(commands: Commands, connector: Connector) -> Iterator[Finding]:
    name, traits = connector.name, connector.traits
    used = _steps_via(commands.setup, name)
    steps = (
        [step for rule in commands.setup.config.rules for step in rule.every_step if step.via]
        if traits.fallback
        else [step for step, _ in used]
    )
    setup, contacts = commands.setup, []
    asked = _ever_asked(setup, commands.clock(), [each for step in steps for each in step.names])
    directly = [each for step, _ in _steps_via(setup, DIRECT) for each in step.names]
    first_here = [
        each
        for each in _ever_asked(setup, commands.clock(), directly)
        if setup.router.direct_connectors(each)[:1] == [name]
    ]
    for person in dict.fromkeys([*asked, *first_here]) if traits.personal else []:
        try:
            contact = contact_of(commands.store, commands.setup, connector, person, again=True)
        except DeliveryError as error:
            yield Finding(False, f"{name}: {person}", str(error))
            continue
        if contact.account is None and isinstance(connector, Finds):
            fix = f"They can message the service to learn their id; put it under people.{person}.{name}."
            yield Finding(False, f"{name}: {person}", f"No account was found by email or mobile. {fix}")
        else:
            contacts.append(contact)
    if isinstance(connector, Diagnoses):
        addresses = list(dict.fromkeys(address for _, via in used if (address := via.partition(":")[2])))
        try:
            findings = connector.diagnose(addresses, contacts)
        except DeliveryError as error:
            findings = [Finding(False, "check", str(error))]
        yield from (Finding(each.ok, f"{name}: {each.subject}", each.detail) for each in findings)
    if not has_workers(commands.store, name):
        yield Finding(
            False, f"{name}: workers", "None is running, so no card goes out. Start `handraise serve`."
        )


def _rosters(setup: Setup, now: float) -> Iterator[Finding]:
    roster = setup.router.roster
    for name, source in listing_states(setup).items():
        yield Finding(not source.problems, name, "; ".join(source.problems) or f"{source.rows:,} in force")
    for name, source in roster.groups.items():
        yield Finding(not source.problems, name, "; ".join(source.problems) or ", ".join(source.people))
    for name, source in roster.deactivated.items():
        notes = (
            [f"deactivated there, so they decide nothing: {', '.join(source.people)}"]
            if source.people
            else []
        )
        yield from (Finding(False, f"{name}: accounts", each) for each in [*source.problems, *notes])
    for name, schedule in setup.config.schedules.items():
        read = roster.schedules.get(schedule.source_id)
        yield from (Finding(False, f"schedule {name}", each) for each in (read.problems if read else []))
        gaps = [
            f"{clock_time(start, setup)} to {clock_time(end, setup)}"
            for start, end in _gaps(setup, name, now)
        ]
        listed = ", ".join(gaps[:_MOST_GAPS]) + (
            f" and {len(gaps) - _MOST_GAPS} more" if len(gaps) > _MOST_GAPS else ""
        )
        rotation = schedule.rotation
        # Stated working hours leave gaps on purpose.
        intended = rotation is not None and (
            rotation.hours is not None or rotation.workdays is not None or len(rotation.days) < 7
        )
        detail = f"Nobody is on call {listed}. A step that names only this schedule is passed over then."
        yield Finding(
            not gaps or intended, f"schedule {name}", detail if gaps else "no gap in the next 7 days"
        )


def _gaps(setup: Setup, name: str, now: float) -> list[tuple[float, float]]:
    router = setup.router
    source = router.roster.schedules.get(router.schedules[name].source_id)
    edges = {edge for shift in (source.shifts if source else []) for edge in (shift.start, shift.end)}
    grid = range(int(now // _GAP_STEP + 1) * _GAP_STEP, int(now + _WEEK) - _GAP_STEP, _GAP_STEP)
    times = sorted({now, *grid, *(edge for edge in edges if now < edge < grid[-1])})
    gaps: list[tuple[float, float]] = []
    for start, end in zip(times, [*times[1:], now + _WEEK], strict=True):
        if not router.people([name], start):
            gaps.append((gaps.pop()[0] if gaps and gaps[-1][1] == start else start, end))
    return gaps


def send_test_cards(
    commands: Commands, seconds: float, only: tuple[str, str] | None = None
) -> Iterator[Finding]:
    """Posts a real card on each connector, or `only` on one to one person, and waits for the answers."""
    waiting: dict[str, str] = {}
    for name, connector in commands.setup.connectors.items():
        default = [(Step(to=["admin"]), name)] if not connector.traits.needs_address else []
        places = _steps_via(commands.setup, name) or default
        if only is not None:
            places = [(Step(to=[only[1]]), name)] if name == only[0] else []
        for step, via in places[:1]:
            title = translate(commands.setup.locale(name), "Test card from handraise doctor: please approve")
            request = Request(
                "doctor",
                title,
                risk="low",
                args={"connector": name},
                timeout=seconds + 60,
                on_timeout="expire",
            )
            rule = Rule(name="doctor", steps=[Step(to=[*step.names] or ["admin"], via=[via])])
            waiting[name] = commands.submit(OWN_AGENT, request, own_rule=rule)[0].id
    until = commands.clock() + seconds
    try:
        while waiting:
            for name, request_id in list(waiting.items()):
                if finding := _test_result(
                    commands.store, commands.setup.connectors[name], request_id, commands.clock() > until
                ):
                    _withdraw(commands, waiting.pop(name))
                    yield finding
            time.sleep(0.2)
    finally:
        for request_id in waiting.values():
            _withdraw(commands, request_id)


def _withdraw(commands: Commands, request_id: str) -> None:
    with suppress(Problem):
        commands.apply(request_id, Cancel("the test is over"))


def _test_result(store: Store, connector: Connector, request_id: str, time_is_up: bool) -> Finding | None:
    subject, case, traits = f"{connector.name}: test card", find_case(store, request_id), connector.traits
    copies = [
        each
        for key, each in find_deliveries(store, request_id).items()
        if key.startswith(f"{connector.name}:")
    ]
    sent, errors = any(each.sent_at for each in copies), [each.error for each in copies if each.error]
    if case is not None and case.decision is not None:
        if case.decision.via == connector.name:
            return Finding(True, subject, f"answered by {', '.join(case.decision.by)}")
        return Finding(
            False,
            subject,
            f"It was closed by way of {case.decision.via}, which proves nothing. Answer on the card.",
        )
    if sent and not (traits.interactive or traits.personal_links):
        return Finding(True, subject, "accepted")
    if errors and not sent and (time_is_up or all(each.given_up for each in copies)):
        return Finding(False, subject, errors[0])
    if not time_is_up:
        return None
    if not sent:
        return Finding(
            False, subject, "It was not sent. Is `handraise serve` running, and does the step have people?"
        )
    advice = connector.silent_click_advice() if isinstance(connector, Diagnoses) else ""
    return Finding(False, subject, f"It was posted, but no answer came. {advice}".strip())
