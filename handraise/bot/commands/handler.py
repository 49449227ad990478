"""Every change to a case, from wherever it comes, goes through `submit` or `apply`."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

from handraise.bot.commands import grants, opening
from handraise.bot.commands.access import require_admin
from handraise.bot.commands.commit import in_turn, write_change
from handraise.bot.directory.current import Current
from handraise.bot.directory.setup import Caller, Setup
from handraise.engine import lifecycle
from handraise.engine.actions.checks import require_open
from handraise.engine.actions.verbs import name_on_record
from handraise.engine.change import Change
from handraise.engine.rule import Rule
from handraise.model.case import Case
from handraise.model.commands import Command, TakeClaim, Tick, actor_of
from handraise.model.event import Event, EventType
from handraise.model.request import Request
from handraise.store.coordination.stops import is_stopped
from handraise.store.delivery import outbox
from handraise.store.redis.transaction import Transaction
from handraise.store.requests.cases import load_case, prefetch_cases, write_deadline, write_events
from handraise.store.requests.lookup import find_case
from handraise.store.requests.sidecars import is_first_time
from handraise.util.i18n import Phrase
from handraise.util.problem import Problem, not_found

_PER_COMMIT = 100


class Commands:
    """It holds no case of its own, so any number can run. Code that only reads takes `store` and `setup`."""

    def __init__(self, current: Current, clock: Callable[[], float]) -> None:
        self.current, self.store, self.clock = current, current.store, clock
        self.opened_at = clock()

    @classmethod
    def open(cls, config_path: Path, *, clock: Callable[[], float] = time.time) -> Self:
        return cls(Current(config_path), clock)

    @property
    def setup(self) -> Setup:
        return self.current.setup

    def submit(self, agent: str, request: Request, *, own_rule: Rule | None = None) -> tuple[Case, bool]:
        """The case, and whether it is new. `own_rule` is for Handraise's own questions."""
        return opening.open_case(self.store, self.setup, self.clock(), agent, request, own_rule)

    def apply(self, request_id: str, command: Command, *, event_id: str | None = None) -> Case:
        """The case after `command`. A refusal is put on record, then raised.

        `event_id` names a platform's callback, which has an effect only once.
        """
        (outcome,) = self._commit([(request_id, command, event_id)])
        if isinstance(outcome, Problem):
            raise outcome
        return outcome

    def apply_each(
        self, commands: Sequence[tuple[str, Command]], *, event_id: str | None = None
    ) -> list[Case | Problem]:
        """As `apply`, for each request's id and its command. One refusal holds up none of the others."""
        named = [(each, command, event_id and f"{event_id}:{each}") for each, command in commands]
        shares = (named[start : start + _PER_COMMIT] for start in range(0, len(named), _PER_COMMIT))
        return [outcome for share in shares for outcome in self._commit(share)]

    def _commit(self, commands: Sequence[tuple[str, Command, str | None]]) -> list[Case | Problem]:
        def work(transaction: Transaction) -> list[Case | Problem | None]:
            if len(commands) == 1:
                return [self._carry_out(transaction, *commands[0])]
            prefetch_cases(transaction, (each for each, _, _ in commands))
            return [self._carry_out(transaction, *each) for each in in_turn(transaction, commands)]

        return [
            outcome or self._missing(request_id, command)
            for outcome, (request_id, command, _) in zip(self.store.transact(work), commands, strict=True)
        ]

    def _carry_out(
        self, transaction: Transaction, request_id: str, command: Command, event_id: str | None
    ) -> Case | Problem | None:
        setup, before, actor = self.setup, load_case(transaction, request_id), actor_of(command)
        if before is None:
            self.store.confirm(transaction)
            if isinstance(command, Tick):
                write_deadline(transaction, request_id, None)
            return None
        if event_id is not None and not is_first_time(transaction, event_id):
            return Problem(409, "replayed", Phrase("This was already handled."))
        change = self._advance(transaction, setup, before, command)
        connector = setup.connectors.get(actor.via) if actor else None
        if connector is not None and connector.traits.settle:
            outbox.hold(transaction, request_id, connector.name, connector.traits.settle)
        others = self._others(transaction, setup, before, command, change)
        if refused := next((each for each in others if each[1].refusal), None):
            self._write(transaction, setup, *refused)
            return refused[1].refusal
        for each in others:
            self._write(transaction, setup, *each)
        case = self._write(transaction, setup, before, change)
        return change.refusal or case

    def _missing(self, request_id: str, command: Command) -> Problem:
        if not isinstance(command, Tick) and (archived := find_case(self.store, request_id)):
            actor, name = actor_of(command), name_on_record(command)
            by = actor.person if actor else None
            self.record(
                "refused", by, agent=archived.agent, command=name, reason="archived", target=request_id
            )
            try:
                require_open(archived, self.setup.router)
            except Problem as problem:
                return problem
        return not_found()

    def _advance(self, transaction: Transaction, setup: Setup, case: Case, command: Command) -> Change:
        task, stopped = opening.task_of(transaction, case), is_stopped(transaction, case.agent)
        return lifecycle.advance(case, command, setup.router, self.clock(), task=task, stopped=stopped)

    def _write(self, transaction: Transaction, setup: Setup, before: Case, change: Change) -> Case:
        return write_change(transaction, setup, before, opening.task_of(transaction, before), change)

    def _others(
        self, transaction: Transaction, setup: Setup, before: Case, command: Command, change: Change
    ) -> list[tuple[Case, Change]]:
        """The other cases that change in the same commit."""
        owed: list[tuple[Case, Command]] = [*grants.contradicted(transaction, setup, before, change.case)]
        for each in command.together if isinstance(command, TakeClaim) and not change.refusal else ():
            if (other := load_case(transaction, each)) is None or other.agent != before.agent:
                raise not_found()
            owed += [(other, command)] if other.id != before.id else []
        unique = {case.id: (case, each) for case, each in owed}.values()
        return [(case, self._advance(transaction, setup, case, each)) for case, each in unique]

    def admit_admin(self, caller: Caller, via: str, command: str) -> None:
        """Comes before whatever only an admin may do. A refusal is put on record, then raised."""
        try:
            require_admin(self.setup, caller, self.clock())
        except Problem as problem:
            self.record("refused", caller.person, via, command=command, reason=problem.code)
            raise

    def record(
        self,
        type: EventType,
        /,
        by: str | None = None,
        via: str | None = None,
        agent: str | None = None,
        **detail: Any,
    ) -> None:
        """Put on record something that concerns no one case."""
        self.record_event(Event(type=type, at=self.clock(), by=by, via=via, agent=agent, detail=detail))

    def record_event(self, event: Event) -> None:
        self.store.transact(lambda transaction: write_events(transaction, [event], self.setup.digest))
