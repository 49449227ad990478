"""Who could have approved an action, and from when to when, by the record alone.

The arguments are not known, so every rule that some request with this action could meet counts.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime
from difflib import get_close_matches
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

_CLOSING = ("decided", "voided")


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


class _Grant(NamedTuple):
    right: _Right
    until: float
    is_for_this_action: bool


class _Sweep:
    def __init__(self, today: Loaded, action: str, since: float) -> None:
        self.past, self.notes = Past(), dict[str, None]()
        self.spans: dict[_Right, list[list[float]]] = {}
        self._today, self._action, self._clock = today, action, since
        self._standing: tuple[Setup, dict[str, Rule]] | None = None
        self._stops: set[str | None] = set()
        self._open: dict[str | None, str] = {}  # request with this action -> its rule
        self._asking: dict[str, set[str | None]] = {}  # rule -> those of them that it put to people
        self._approved: str | None = None  # the last of them to close: its grant follows in the same commit
        self._handed: dict[str | None, list[_Right]] = {}
        self._grants: dict[str | None, _Grant] = {}
        self._proposed: dict[str | None, Event] = {}  # by the proposal's id
        self._learned: dict[str, Event] = {}

    def see(self, event: Event) -> None:
        if event.request in self._open or event.type == "asked":
            self._see_request(event)
        if event.type in ("granted", "grant_ended"):
            self._see_grant(event)
        elif event.type in ("rule_proposed", "rule_learned", "rule_revoked"):
            self._see_learning(event)
        elif event.type in _CLOSING and event.request in self._proposed:
            self.advance(event.at)
            del self._proposed[event.request]
        elif event.type in ("stop_set", "stop_lifted"):
            self.advance(event.at)
            (self._stops.add if event.type == "stop_set" else self._stops.discard)(event.agent)
        elif event.type in Past.TYPES:
            self.advance(event.at)
            self.past.see(event)
            self._standing = None

    def _see_request(self, event: Event) -> None:
        request, detail = event.request, event.detail
        if event.type == "asked" and detail.get("action") == self._action:
            self._open[request] = ""
        elif event.type == "routed":  # again after an edit, which must satisfy both rules
            rule = self._open[request] = detail["rule"]
            if detail.get("autonomy", "ask") == "ask":
                self._advance_unless_counted(rule, event.at)
                self._asking.setdefault(rule, set()).add(request)
        elif event.type == "handed_over":
            self.advance(event.at)
            right = _Right(detail["to"], self._open[request], f"{event.by} handed {request} over")
            self._handed.setdefault(request, []).append(right)
        elif event.type in _CLOSING:
            self._stop_asking(event)
            del self._open[request]
            self._approved = request
            if request in self._handed:
                self.advance(event.at)
                del self._handed[request]

    def _stop_asking(self, event: Event) -> None:
        for rule, requests in self._asking.items():
            if event.request in requests:
                self._advance_unless_counted(rule, event.at)
                requests.remove(event.request)

    def _advance_unless_counted(self, name: str, to: float) -> None:
        """Most requests are under a rule whose people count anyway, and those must cost nothing."""
        if to > self._clock and self.past.begins_at is not None:
            rule = self._stand()[1].get(name)
            if rule is None or not _may_ask(rule):
                self.advance(to)

    def _see_grant(self, event: Event) -> None:
        self.advance(event.at)
        if event.type == "granted":
            right = _Right(event.by, event.detail["rule"], f"their grant on {event.request}")
            is_ours = event.request == self._approved or event.request in self._open
            self._grants[event.request] = _Grant(right, _until(event), is_ours)
        else:
            self._grants.pop(event.request, None)

    def _see_learning(self, event: Event) -> None:
        detail = event.detail
        if event.type == "rule_learned" and "action" not in detail:
            if event.at + self._today.config.learning.lasts > self._clock:
                note = f"The record does not say which action the learned rule {detail['learned']} covers."
                self.notes[note] = None
            return
        self.advance(event.at)
        if event.type == "rule_revoked":
            self._learned.pop(detail["learned"], None)
        elif detail["action"] == self._action and event.type == "rule_learned":
            self._learned[detail["learned"]] = event
        elif detail["action"] == self._action:
            self._proposed[detail["proposal"]] = event

    def advance(self, to: float) -> None:
        """All has stood as it is until then, but for absences, grants and learned rules, which run out."""
        while (start := self._clock) < to:
            self._grants = {key: each for key, each in self._grants.items() if each.until > start}
            self._learned = {key: each for key, each in self._learned.items() if _until(each) > start}
            ends = [
                *self.past.away.values(),
                *(each.until for each in self._grants.values()),
                *map(_until, self._learned.values()),
            ]
            end = self._clock = min([to, *(each for each in ends if each > start)])
            if self.past.begins_at is None:
                continue
            self.notes |= dict.fromkeys(self.past.gaps)
            for right in dict.fromkeys(self._rights(start)):
                spans = self.spans.setdefault(right, [])
                spans.append([spans.pop()[0] if spans and spans[-1][1] == start else start, end])

    def _stand(self) -> tuple[Setup, dict[str, Rule]]:
        """The set-up, and the rules that a request with this action could meet in it."""
        if self._standing is None:
            setup = self.past.setup(self._today)
            self._standing = setup, {each.name: each for each in setup.router.rules_for(self._action)}
        return self._standing

    def _rights(self, now: float) -> Iterator[_Right]:
        setup, rules = self._stand()
        # An open request keeps its rule, even one that a new request would no longer meet.
        asking = {
            name: rule for name, some in self._asking.items() if some and (rule := setup.router.rule(name))
        }
        for name, rule in (rules | asking).items():
            if rule.autonomy == "deny":
                continue
            if rule.autonomy != "ask" and name in rules:
                yield _Right(None, name, f"autonomy: {rule.autonomy}")
            if _may_ask(rule) or self._stops or name in asking:
                people = list(_with_deputies(setup, _holders(setup, rule, self._action, now), now))
                yield from (_Right(person, name, through) for person, through in people)
                is_any = rule.grants and rule.grants.any_action
                for right, _, is_for_this_action in self._grants.values():
                    if right.rule == name and (is_any or is_for_this_action) and right.person in dict(people):
                        yield right
        for some in self._handed.values():
            yield from some
        for proposal, event in self._proposed.items():
            admins = ((each, "admin") for each in setup.router.people(["admin"], now))
            for person, through in _with_deputies(setup, admins, now):
                yield _Right(person, event.detail["rule"], f"{through}, by the proposal {proposal}")
        for key, event in self._learned.items():
            name, is_barred = event.detail["rule"], self._action in setup.config.learning.never
            if name in rules and rules[name].digest == event.detail["rule_digest"] and not is_barred:
                yield _Right(None, name, f"learned rule {key}, approved by {event.by}")


def who_could(events: Iterable[Event], today: Loaded, action: str, since: float, until: float) -> Findings:
    def local(at: float) -> datetime:
        return moment(at).astimezone(today.config.timezone)

    sweep, actions = _Sweep(today, action, since), set[str]()
    for event in events:
        if event.type == "asked":
            actions.add(event.detail.get("action", ""))
        if event.at < until:
            sweep.see(event)
    sweep.advance(until)
    notes, begins_at = list(sweep.notes), sweep.past.begins_at
    if begins_at is None:
        notes.append("The record has no people or rules for that time, so it cannot say.")
    elif since and begins_at > since:
        notes.append(f"The record has people and rules only from {local(begins_at):%F %T}.")
    if action not in actions:  # A mistyped name meets the last rule, which gives an answer that looks right.
        near = "".join(f" Did you mean {each}?" for each in get_close_matches(action.lower(), actions, 1))
        notes.append(f"No request on record has the action {action}, which is taken as a whole name.{near}")
    found = sorted(
        (
            Span(right.person, local(start), local(end), right.rule, right.through)
            for right, spans in sweep.spans.items()
            for start, end in spans
        ),
        key=lambda each: (each.person or "", each.since),
    )
    people, unasked = [each for each in found if each.person], [each for each in found if not each.person]
    if begins_at is not None and not people:
        notes.insert(0, "No person could approve it, as far as the record goes.")
    return Findings(action, local(since or begins_at or until), local(until), people, unasked, notes)


def _until(event: Event) -> float:
    return float(event.detail["until"])


def _may_ask(rule: Rule) -> bool:
    return bool(rule.asks or rule.every_step or rule.budget)


def _with_deputies(setup: Setup, holders: Iterable[tuple[str, str]], now: float) -> Iterator[tuple[str, str]]:
    router = setup.router
    for person, through in holders:
        yield person, through
        deputy = router.deputy_of(person)
        if deputy and router.is_away(person, now) and not router.is_away(deputy, now):
            yield from ((each, f"deputy of {person}") for each in router.people([deputy], now))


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
