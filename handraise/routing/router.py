"""The config's people and rules, as the life cycle asks about them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from handraise.core.language import Phrase
from handraise.core.problem import Problem
from handraise.core.request import Request
from handraise.core.rule import Rule
from handraise.routing.condition import Condition, Facts, Unjudgeable
from handraise.routing.implication import ALWAYS, ActionIndex
from handraise.routing.people import Person
from handraise.routing.roster import STALE_AFTER, Roster, Source
from handraise.routing.schedule import Schedule

compiled = lru_cache(maxsize=16384)(Condition)


@dataclass(frozen=True, kw_only=True)
class Router:
    """Implements `core.policy.Policy`."""

    rules: Sequence[Rule]
    persons: Mapping[str, Person]
    roles: Mapping[str, Sequence[str]] = field(default_factory=dict)
    schedules: Mapping[str, Schedule] = field(default_factory=dict)
    roster: Roster = field(default_factory=Roster)
    timezone: ZoneInfo = field(default_factory=lambda: ZoneInfo("UTC"))
    max_age: float = 7 * 86400
    personal_connectors: Sequence[str] = ()
    fallback_connector: str | None = None
    agent_webhooks: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @cached_property
    def _by_name(self) -> dict[str, Rule]:
        return {rule.name: rule for rule in self.rules}

    @cached_property
    def _conditions(self) -> list[Condition | None]:
        return [None if rule.when is None else compiled(rule.when) for rule in self.rules]

    @cached_property
    def _index(self) -> ActionIndex:
        return ActionIndex([each.shape if each else ALWAYS for each in self._conditions])

    @cached_property
    def _deactivated(self) -> frozenset[str]:
        return frozenset(person for source in self.roster.deactivated.values() for person in source.people)

    def match(self, agent: str, request: Request, args: Mapping[str, Any], at: float) -> Rule:
        candidates = [(self.rules[n], self._conditions[n]) for n in self._index.candidates(request.action)]
        now, conditions = datetime.fromtimestamp(at, self.timezone), [each for _, each in candidates if each]
        facts = Facts(agent, request, args, now, lambda table, key: None, conditions)
        for rule, condition in candidates:
            try:
                if condition is None or facts.satisfy(condition):
                    return rule
            except Unjudgeable as cause:
                detail = Phrase(
                    "The rule {rule} cannot judge this request: {cause}. Correct the request, or the rule.",
                    rule=repr(rule.name),
                    cause=str(cause),
                )
                raise Problem(422, "rule_error", detail, rule=rule.name) from None
        detail = Phrase(
            "No rule matches the action {action}. Add one, or a last rule with no `when`.",
            action=repr(request.action),
        )
        raise Problem(422, "no_rule", detail)

    def rule(self, name: str) -> Rule | None:
        return self._by_name.get(name)

    def is_active(self, person: str) -> bool:
        return person in self.persons and person not in self._deactivated

    def people(self, names: Sequence[str], now: float) -> list[str]:
        found = dict.fromkeys(person for name in names for person in self._expand(name, now))
        return [person for person in found if self.is_active(person)]

    def _expand(self, name: str, now: float) -> Sequence[str]:
        if name in self.roles:
            groups = self.roster.groups
            return [
                person
                for member in self.roles[name]
                for person in (_fresh(groups.get(member), now).people if ":" in member else [member])
            ]
        if schedule := self.schedules.get(name):
            source = _fresh(self.roster.schedules.get(schedule.source_id), now)
            return schedule.on_call(now, self.timezone, source.shifts)
        return [name]

    def display_name(self, person: str) -> str:
        known = self.persons.get(person)
        return known.name if known and known.name else person

    def webhooks(self, agent: str) -> Sequence[str]:
        return self.agent_webhooks.get(agent, ())

    def sees_all(self, person: str, now: float) -> bool:
        return person in self.people([role for role in ("admin", "auditor") if role in self.roles], now)

    def is_admin(self, person: str, now: float) -> bool:
        return "admin" in self.roles and person in self.people(["admin"], now)

    def rules_naming(self, person: str, now: float) -> list[str]:
        """The rules under which this person could be eligible now."""
        names = {name for rule in self.rules for step in rule.ladder for name in step.to}
        theirs = {name for name in names if person in self._expand(name, now)}
        return [rule.name for rule in self.rules if any(theirs.intersection(step.to) for step in rule.ladder)]


def _fresh(source: Source | None, now: float) -> Source:
    return source if source is not None and now - source.read_at < STALE_AFTER else Source()
