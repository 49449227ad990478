"""The config's people and rules, as the life cycle asks about them."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, lru_cache, reduce
from itertools import chain
from typing import Any
from zoneinfo import ZoneInfo

from handraise.engine.rule import Lookup, Rule, split_name
from handraise.model.case import Case
from handraise.model.request import LOST_HYPHENS, Request
from handraise.routing.cel.condition import Condition, Facts, Unjudgeable, sent
from handraise.routing.cel.implication import ALWAYS, Both, Shape
from handraise.routing.cel.index import RuleIndex
from handraise.routing.cel.partial import truth_of
from handraise.routing.cel.rewrite import PEOPLE
from handraise.routing.cel.scope import Scope
from handraise.routing.oncall.schedule import Schedule
from handraise.routing.people.merge import MergedPeople, staff_of
from handraise.routing.people.person import Person
from handraise.routing.people.roster import CALENDAR_LASTS, LIST_LASTS, Roster, Source
from handraise.routing.people.sources import Table, TableFileSource
from handraise.routing.people.table_file import TableFile, cell_list
from handraise.routing.programs import Programs, with_programs
from handraise.util.i18n import Phrase
from handraise.util.memo import last_result
from handraise.util.problem import Problem

compiled = lru_cache(maxsize=16384)(Condition)


@dataclass(frozen=True, kw_only=True)
class Router:
    """Implements `engine.policy.Policy`."""

    rules: Sequence[Rule]
    persons: Mapping[str, Person]  # these and `roles` are the config's own; `staff` has everyone
    roles: Mapping[str, Sequence[str]] = field(default_factory=dict)
    schedules: Mapping[str, Schedule] = field(default_factory=dict)
    people_from: Sequence[TableFileSource] = ()
    tables: Mapping[str, Table] = field(default_factory=dict)
    roster: Roster = field(default_factory=Roster)
    timezone: ZoneInfo = field(default_factory=lambda: ZoneInfo("UTC"))
    max_age: float = 7 * 86400
    scopes: Mapping[str, Scope] = field(default_factory=dict)  # by included file
    connectors: Sequence[str] = ()
    personal_connectors: Sequence[str] = ()
    fallback_connector: str | None = None
    programs: Programs = field(default_factory=dict)
    finding_connectors: Sequence[str] = ()  # those that find an account by email or mobile
    agent_webhooks: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @cached_property
    def staff(self) -> MergedPeople:
        sheets = {
            each.title: sheet for each in self.people_from if (sheet := self.roster.sheet(each.source_id))
        }
        found = {
            (identity.partition(" ")[0], connector): account
            for connector, source in self.roster.deactivated.items()
            for identity, account in source.accounts.items()
        }
        return staff_of(self.persons, self.roles, sheets, self.connectors, found, self.schedules)

    @cached_property
    def _by_name(self) -> dict[str, Rule]:
        return {rule.name: rule for rule in self.rules}

    @cached_property
    def _conditions(self) -> list[Condition | None]:
        return [None if rule.when is None else compiled(rule.when) for rule in self.rules]

    @cached_property
    def _rule_index(self) -> RuleIndex:
        return RuleIndex(self.shapes)

    @cached_property
    def shapes(self) -> list[Shape]:
        """Of each rule's condition, within its file's actions."""
        own = [each.shape if each else ALWAYS for each in self._conditions]
        return [
            shape if scope is None else scope.shape if shape == ALWAYS else Both("&&", (scope.shape, shape))
            for shape, scope in zip(own, self._scope_of, strict=True)
        ]

    @cached_property
    def _scope_of(self) -> list[Scope | None]:
        return [self.scopes.get(split_name(rule.name)[0] or "") for rule in self.rules]

    def _candidates(self, variables: dict[str, Any]) -> list[int]:
        """The index may keep too many, and a file's rule must never so much as look at another's action."""
        found, scopes = self._rule_index.candidates(variables), self._scope_of
        return [n for n in found if (scope := scopes[n]) is None or scope.covers(variables["action"])]

    @cached_property
    def _deactivated(self) -> frozenset[str]:
        gone = (person for source in self.roster.deactivated.values() for person in source.people)
        return frozenset(self.person_named(each) or each for each in (*gone, *self.staff.left))

    def candidates(self, action: str) -> list[int]:
        """The positions of the rules that this action could meet."""
        return self._candidates({"action": action})

    def classified(self, request: Request) -> Request:
        return with_programs(request, self.programs)

    def spelled(self, request: Request) -> str:
        """Its action as the rules spell it, where its agent has turned each - into _."""
        action = request.action
        for scope, words in self._hyphenated if request.signals.get(LOST_HYPHENS) is True else ():
            spelled = reduce(lambda text, word: text.replace(word.replace("-", "_"), word), words, action)
            if scope is None or (scope.covers(action) and scope.covers(spelled)):
                action = spelled
        return action

    @cached_property
    def _hyphenated(self) -> list[tuple[Scope | None, list[str]]]:
        """The config's own words first, and then each included file's."""
        sources: dict[str | None, list[str]] = {None: [each.condition for each in self.scopes.values()]}
        for rule in self.rules:
            if rule.when and "action" in rule.when:
                sources.setdefault(split_name(rule.name)[0], []).append(rule.when)
        return [(self.scopes.get(file or ""), _with_hyphens(each)) for file, each in sources.items()]

    @last_result
    def match(self, agent: str, request: Request, args: Mapping[str, Any], at: float) -> Rule:
        numbers, facts = self._candidates(sent(agent, request, args)), None
        for number in numbers:
            rule, condition = self.rules[number], self._conditions[number]
            if (scope := self._scope_of[number]) and scope.is_unreadable:
                detail = Phrase(
                    "The rules for this action, in {file}, cannot be read. `handraise check` says why.",
                    file=str(split_name(rule.name)[0]),
                )
                raise Problem(422, "rule_error", detail, rule=rule.name)
            if condition is None:
                return rule
            if facts is None:
                conditions = filter(None, map(self._conditions.__getitem__, numbers))
                now = datetime.fromtimestamp(at, self.timezone)
                facts = Facts(agent, request, args, now, self._row, conditions)
            if self._judged(rule, facts.satisfy, condition):
                return rule
        detail = Phrase(
            "No rule matches the action {action}. Add one, or a last rule with no `when`.",
            action=repr(request.action),
        )
        raise Problem(422, "no_rule", detail)

    def always_denies(self, agent: str, request: Request) -> bool:
        """Whatever else is sent with this action and these signals."""
        known = {("agent",), ("action",), ("kind",), *(("signals", name) for name in request.signals)}
        for number in self._candidates({"agent": agent, "action": request.action}):
            if (scope := self._scope_of[number]) and scope.is_unreadable:
                break  # a passing fault, and clients keep their lists
            rule = self.rules[number]
            holds, denies = self._truth(rule.when, agent, request, known), rule.autonomy == "deny"
            if holds or (holds is None and not denies):
                return denies
        return False

    def rules_for(self, action: str) -> Iterator[Rule]:
        """Those that some request with this action could meet."""
        for rule in (self.rules[number] for number in self.candidates(action)):
            if (holds := self.truth_for(rule.when, action)) is not False:
                yield rule
            if holds:
                return

    def truth_for(self, when: str | None, action: str) -> bool | None:
        return self._truth(when, "", Request(action, ""), {("action",)})

    def _truth(
        self, when: str | None, agent: str, request: Request, known: Set[tuple[str, ...]]
    ) -> bool | None:
        """None where it depends on more than is `known`."""

        def test(source: str) -> bool | None:
            part = compiled(source)
            if part.rewritten.tables or not part.reads <= known:
                return None
            facts = Facts(agent, request, {}, datetime.fromtimestamp(0, self.timezone), self._row, [part])
            try:
                return facts.satisfy(part)
            except Unjudgeable:
                return None

        return truth_of(compiled(when).tokens, test) if when else True

    def holds(self, rule: Rule, condition: str, case: Case) -> bool:
        return bool(self._judged(rule, self._facts(case, condition).satisfy, compiled(condition)))

    def look_up(self, rule: Rule, lookup: Lookup, case: Case, now: float) -> list[str]:
        if lookup.is_requester and not case.knows_requester:
            return []
        facts = self._facts(case, lookup.expression)
        given = self._judged(rule, facts.names_from, compiled(lookup.expression))
        among = set(self.people(lookup.among, now))
        return [each for each in self.people_meant(given, now) if each in among or not lookup.among]

    def people_meant(self, texts: Iterable[str], now: float) -> list[str]:
        """A table's cell may list several."""
        names = [each for text in texts for each in ([text] if self._meant(text) else cell_list(text))]
        return self.people([name for each in names if (name := self._meant(each))], now)

    def _meant(self, text: str) -> str | None:
        if text in self.schedules or self.staff.role(text) is not None:
            return text
        return self.staff.named(text, by_name=True)

    def _facts(self, case: Case, source: str) -> Facts:
        now = datetime.fromtimestamp(case.created_at, self.timezone)
        return Facts(case.agent, case.request, case.args, now, self._row, [compiled(source)])

    def _judged(self, rule: Rule, judge: Callable[[Condition], Any], condition: Condition) -> Any:
        try:
            return judge(condition)
        except Unjudgeable as cause:
            tables = condition.rewritten.tables
            self.require_read([self.tables[name] for name in tables if name in self.tables])
            self.require_read(self.people_from if PEOPLE in tables else ())
            detail = Phrase(
                "The rule {rule} cannot judge this request: {cause}. Correct the request, or the rule.",
                rule=repr(rule.name),
                cause=str(cause),
            )
            raise Problem(422, "rule_error", detail, rule=rule.name) from None

    def require_read(self, sources: Sequence[TableFileSource]) -> None:
        """Just after a start or a reload, the fault is not the request's."""
        for each in sources:
            if each.source_id not in self.roster.listings:
                raise Problem(503, "not_read", f"{each.title} has not been read yet. Try again.")

    def _row(self, table: str, key: Any) -> Mapping[str, Any] | None:
        if isinstance(key, bool) or not isinstance(key, str | int):
            raise Unjudgeable("a row is looked up by text or a whole number")
        if table == PEOPLE:
            # With a list missing, `requester in people` could be false for someone who is on it.
            if (person := self.staff.named(str(key), by_name=True)) is None:
                for each in self.people_from:
                    self._sheet(each)
            return self.staff.row(person) if person else None
        sheet = self._sheet(self.tables[table])
        if (row := sheet.row(str(key))) is None and (near := sheet.apart_from_zeros(str(key))):
            raise Unjudgeable(f"the table {table} has {near!r} and not {key!r}; write both with their zeros")
        return row

    def _sheet(self, source: TableFileSource) -> TableFile:
        if (sheet := self.roster.sheet(source.source_id)) is None:
            raise Unjudgeable(f"{source.title} cannot be read; `handraise sources` says why")
        return sheet

    def person_named(self, name: str) -> str | None:
        return self.staff.named(name)

    @cached_property
    def _away(self) -> dict[str, float]:
        return {self.person_named(name) or name: until for name, until in self.roster.away.items()}

    def is_away(self, person: str, now: float) -> bool:
        return now < self._away.get(person, 0)

    def away_until(self, person: str, now: float) -> float | None:
        return self._away[person] if self.is_away(person, now) else None

    def away_now(self, now: float) -> list[str]:
        return [person for person, until in self._away.items() if now < until]

    def deputy_of(self, person: str) -> str | None:
        known = self.staff.people.get(person)
        return known.deputy if known else None

    def rule(self, name: str) -> Rule | None:
        return self._by_name.get(name)

    def is_active(self, person: str) -> bool:
        return person in self.staff.people and person not in self._deactivated

    def people(self, names: Sequence[str], now: float) -> list[str]:
        if len(names) == 1 and (fixed := self._fixed_roles.get(names[0])):
            return [*fixed]
        groups = [
            self._fixed_roles.get(name) or filter(self.is_active, self._expand(name, now)) for name in names
        ]
        return list(dict.fromkeys(chain.from_iterable(groups)))

    @cached_property
    def _fixed_roles(self) -> dict[str, list[str]]:
        """The active members of the roles that do not depend on the time."""
        return {
            name: list(filter(self.is_active, dict.fromkeys(members)))
            for name, members in self.staff.roles.items()
            if name not in self.staff.people
            and name not in self.schedules
            and not any(":" in each for each in members)
        }

    def _expand(self, name: str, now: float) -> Sequence[str]:
        if schedule := self.schedules.get(name):
            source = _fresh(self.roster.schedules.get(schedule.source_id), now, CALENDAR_LASTS)
            on_call = schedule.on_call(now, self.timezone, source.shifts)
            return [self.person_named(each) or each for each in on_call]
        if name not in self.staff.people and (members := self.staff.role(name)) is not None:
            groups = self.roster.groups
            return [
                person
                for member in members
                for person in (
                    _fresh(groups.get(member), now, LIST_LASTS).people if ":" in member else [member]
                )
            ]
        return [self.person_named(name) or name]

    def display_name(self, person: str) -> str:
        known = self.staff.people.get(person)
        return known.name if known and known.name else person

    def linked_account(self, connector: str, person: str) -> str | None:
        known = self.staff.people.get(person)
        return self.roster.links.get(connector, {}).get(known.identity(person)) if known else None

    def direct_connectors(self, person: str) -> list[str]:
        if (known := self.staff.people.get(person)) is None:
            return []
        finders, mail = (
            self.finding_connectors if known.email or known.mobile else (),
            self.fallback_connector,
        )
        chats = [
            each
            for each in self.personal_connectors
            if each in (*known.accounts, *finders) or self.linked_account(each, person)
        ]
        return [*(each for each in chats if each != mail), *([mail] if mail and known.email else [])]

    def webhooks(self, agent: str) -> Sequence[str]:
        return self.agent_webhooks.get(agent, ())

    def sees_all(self, person: str, now: float) -> bool:
        return person in self.people([role for role in ("admin", "auditor") if self.staff.role(role)], now)

    def is_admin(self, person: str, now: float) -> bool:
        return bool(self.staff.role("admin")) and person in self.people(["admin"], now)

    def rules_naming(self, person: str, now: float) -> list[str]:
        """The rules under which this person could be eligible now."""
        names = {
            rule.name: {name for step in rule.every_step or rule.ladder for name in step.names}
            for rule in self.rules
        }
        theirs = {name for name in set().union(*names.values()) if person in self._expand(name, now)}
        return [rule for rule, named in names.items() if named & theirs]


def _with_hyphens(conditions: Sequence[str]) -> list[str]:
    words = {word for each in conditions for word in re.findall(r"[\w-]+", each)}
    # A rule that was written for the agent's own spelling keeps it.
    lost = (each for each in words if re.match(r"\w+-", each) and each.replace("-", "_") not in words)
    return sorted(lost, key=lambda each: (-len(each), each))


def _fresh(source: Source | None, now: float, lasts: float) -> Source:
    return source if source is not None and now - source.read_at < lasts else Source()
