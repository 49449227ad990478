"""Who could have approved an action, and from when to when, by the record alone.

The arguments are not known, so every rule that some request with this action could meet counts.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from handraise.bot.audit.history.past import Past
from handraise.bot.config.reader import Loaded
from handraise.bot.directory.setup import Setup
from handraise.engine.rule import Lookup, Rule
from handraise.model.event import Event
from handraise.model.view import moment
from handraise.routing.cel.lexer import text_of
from handraise.routing.cel.rewrite import PEOPLE
from handraise.routing.router import compiled


class Span(Struct, frozen=True):
    person: str | None  # None where the rule lets it go ahead with nobody asked
    since: datetime
    until: datetime
    rule: str
    through: str


class Findings(Struct, frozen=True):
    action: str
    since: datetime
    until: datetime
    people: list[Span]
    unasked: list[Span]
    notes: list[str]


class _Right(NamedTuple):
    person: str | None
    rule: str
    through: str


class _Sweep:
    def __init__(self, today: Loaded, action: str, since: float) -> None:
        self.past, self.notes = Past(), dict[str, None]()
        self.spans: dict[_Right, list[list[float]]] = {}
        self._today, self._action, self._clock = today, action, since
        self._stops: set[str | None] = set()
        self._open: dict[str | None, str] = {}  # request with this action -> its rule
        self._handed: dict[str | None, list[_Right]] = {}

    def see(self, event: Event) -> None:
        request, detail = event.request, event.detail
        if event.type == "asked" and detail.get("action") == self._action:
            self._open[request] = ""
        elif event.type == "routed" and request in self._open:
            self._open[request] = detail["rule"]
        elif event.type == "handed_over" and request in self._open:
            self.advance(event.at)
            right = _Right(detail["to"], self._open[request], f"{event.by} handed {request} over")
            self._handed.setdefault(request, []).append(right)
        elif event.type == "decided":
            self._open.pop(request, None)
            if request in self._handed:
                self.advance(event.at)
                del self._handed[request]
        elif event.type in ("stop_set", "stop_lifted"):
            self.advance(event.at)
            (self._stops.add if event.type == "stop_set" else self._stops.discard)(event.agent)
        elif event.type in Past.TYPES:
            self.advance(event.at)
            self.past.see(event)

    def advance(self, to: float) -> None:
        """All has stood as it is until then, but for absences, which end by themselves."""
        while (start := self._clock) < to:
            end = self._clock = min([to, *(each for each in self.past.away.values() if each > start)])
            if self.past.begins_at is None:
                continue
            self.notes |= dict.fromkeys(self.past.gaps)
            rights = _rights(self.past.setup(self._today), self._action, start, is_stopped=bool(self._stops))
            for right in dict.fromkeys([*rights, *(each for some in self._handed.values() for each in some)]):
                spans = self.spans.setdefault(right, [])
                spans.append([spans.pop()[0] if spans and spans[-1][1] == start else start, end])


def who_could(events: Iterable[Event], today: Loaded, action: str, since: float, until: float) -> Findings:
    def local(at: float) -> datetime:
        return moment(at).astimezone(today.config.timezone)

    sweep = _Sweep(today, action, since)
    for event in events:
        if event.at < until:
            sweep.see(event)
    sweep.advance(until)
    notes, begins_at = list(sweep.notes), sweep.past.begins_at
    if begins_at is None:
        notes.append("The record has no people or rules for that time, so it cannot say.")
    elif since and begins_at > since:
        notes.append(f"The record has people and rules only from {local(begins_at):%F %T}.")
    found = sorted(
        (
            Span(right.person, local(start), local(end), right.rule, right.through)
            for right, spans in sweep.spans.items()
            for start, end in spans
        ),
        key=lambda each: (each.person or "", each.since),
    )
    people, unasked = [each for each in found if each.person], [each for each in found if not each.person]
    return Findings(action, local(since or begins_at or until), local(until), people, unasked, notes)


def _rights(setup: Setup, action: str, now: float, *, is_stopped: bool) -> Iterator[_Right]:
    router = setup.router
    for rule in router.rules_for(action):
        if rule.autonomy == "deny":
            continue
        if rule.autonomy != "ask":
            yield _Right(None, rule.name, f"autonomy: {rule.autonomy}")
        if not (rule.asks or rule.every_step or rule.budget or is_stopped):
            continue
        for person, through in _holders(setup, rule, action, now):
            yield _Right(person, rule.name, through)
            deputy = router.deputy_of(person)
            if deputy and router.is_away(person, now) and not router.is_away(deputy, now):
                yield from (
                    _Right(each, rule.name, f"deputy of {person}") for each in router.people([deputy], now)
                )


def _holders(setup: Setup, rule: Rule, action: str, now: float) -> Iterator[tuple[str, str]]:
    router = setup.router
    stages = [each for each in rule.stages if router.truth_for(each.when, action) is not False]
    steps = [step for stage in stages for step in stage.steps] if rule.stages else rule.ladder
    for each in (each for step in steps for each in step.to):
        if isinstance(each, str):
            yield from ((person, each) for person in router.people([each], now))
        else:
            yield from ((person, each.expression) for person in _could_give(setup, each, now))


def _could_give(setup: Setup, lookup: Lookup, now: float) -> list[str]:
    """Everyone whom the lookup gives for some request."""
    router, expression = setup.router, compiled(lookup.expression)
    among = router.people(lookup.among, now)
    if lookup.is_requester:
        names = [*(each.requester or "" for each in setup.config.agents.values()), *setup.may_enroll(now)]
    elif not expression.is_from_directory:
        return among
    else:
        names = [text for each in expression.tokens if (text := text_of(each))]
        for table, column in expression.rewritten.columns:
            if table == PEOPLE:
                cells = [router.staff.row(key).get(column) for key in router.staff.people]
            else:
                sheet = router.roster.sheet(router.tables[table].source_id)
                cells = [row.get(column) for row in sheet.records()] if sheet else []
            names += [each for cell in cells if cell for each in ([cell] if isinstance(cell, str) else cell)]
    return [each for each in router.people_meant(set(names), now) if each in among or not lookup.among]
