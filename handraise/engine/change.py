"""A change in the making: the case as it will be, and the events that say why."""

from typing import Any

from msgspec.structs import replace

from handraise.engine.policy import Policy
from handraise.engine.rule import Rule
from handraise.model.case import YES, Case, Decision, Destination
from handraise.model.commands import Actor
from handraise.model.event import Event, EventType
from handraise.model.request import key_digest
from handraise.model.task import Task
from handraise.privacy.cases import for_the_record
from handraise.util import exact_json
from handraise.util.memo import last_result
from handraise.util.problem import Problem

_digest = last_result(exact_json.digest)


class Change:
    def __init__(
        self, case: Case, policy: Policy, now: float, *, task: Task | None = None, stopped: bool = False
    ) -> None:
        self.case = case
        self.task = task
        self.policy = policy
        self.now = now
        self.stopped = stopped  # the stop switch is on for this agent
        self.events: list[Event] = []
        self.refusal: Problem | None = None
        self.secrets: dict[str, Any] = {}  # secret form values: for the agent, never for the case

    def set(self, **fields: Any) -> None:
        self.case = replace(self.case, **fields)

    @property
    def stopped_by(self) -> str | None:
        """Whoever stopped the case's task."""
        return self.task.stopped_by if self.task else None

    def set_task(self, **fields: Any) -> None:
        self.task = self.task and replace(self.task, **fields)

    def record(
        self, type: EventType, /, by: str | None = None, via: str | None = None, **detail: Any
    ) -> None:
        self.events.append(event_about(self.case, type, self.now, by, via, **detail))

    def refuse(self, problem: Problem, actor: Actor | None, command: str) -> None:
        self.refusal = problem
        by, via = (actor.person, actor.via) if actor else (None, None)
        self.record("refused", by, via, command=command, reason=problem.code)

    def place(self, destination: Destination) -> None:
        """Add a destination, or replace the one with the same key."""
        by_key = {each.key: each for each in self.case.destinations} | {destination.key: destination}
        self.set(destinations=list(by_key.values()))

    def offer_undo(self) -> None:
        """On what people approved, from the moment that its agent is told."""
        case, seconds = self.case, self.case.request.undo_for
        if (
            seconds
            and case.status == "approved"
            and (case.approvals or (case.decision and case.decision.grant))
            and not (case.withheld or case.replaced_by)
        ):
            self.set(undo_until=self.now + seconds)

    def close(self, decision: Decision, rules: list[Rule]) -> None:
        yes = decision.status in YES
        limits = [rule.valid_for for rule in rules if rule.valid_for]
        self.set(
            status=decision.status,
            decision=decision,
            timeout_at=None,
            stopped=False,
            grace=None,
            valid_until=self.now + min(limits) if yes and limits else None,
            withheld=yes and self.stopped and not self.case.own_rule,  # no agent waits for Handraise's own
        )
        self.offer_undo()
        self.record(
            "decided",
            by=decision.by[-1] if decision.by else None,
            via=decision.via,
            status=decision.status,
            people=decision.by,
            on_behalf_of=decision.on_behalf_of or None,
            choice=decision.choice,
            values=decision.values,
            feedback=decision.feedback,
            grant=decision.grant,
            key_digest=key_digest(self.case.request.key) if yes else None,
        )
        if yes and self.case.args:
            self.events[-1] = replace(self.events[-1], args=for_the_record(self.case))


def event_about(
    case: Case, type: EventType, now: float, /, by: str | None = None, via: str | None = None, **detail: Any
) -> Event:
    return Event(
        type=type,
        at=now,
        request=case.id,
        agent=case.agent,
        by=by,
        via=via,
        revision=case.revision,
        args_digest=_digest(case.args),
        screenshot_digest=case.screenshot.marked if case.screenshot else None,
        detail={name: value for name, value in detail.items() if value is not None},
    )
