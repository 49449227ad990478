"""How a task goes: its start, what its requests inherit, people's instructions, and its end."""

from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from handraise.engine.approvers.eligibility import is_admin
from handraise.engine.change import Change
from handraise.model.case import FORMAT, Case, Instruction
from handraise.model.commands import Actor
from handraise.model.event import Event, EventType
from handraise.model.task import Task, TaskStep, TaskUpdate
from handraise.util import limits
from handraise.util.i18n import Phrase
from handraise.util.problem import Problem

INHERITED_STEPS = 10


def begun_by(case: Case, task_id: str) -> Task:
    """The task of a request whose agent has reported none."""
    goal, requester = case.request.goal, case.request.requester
    return Task(
        format=FORMAT,
        id=task_id,
        agent=case.agent,
        started_at=case.created_at,
        goal=goal,
        requester=requester,
    )


def inherit(case: Case, task: Task, steps: Sequence[TaskStep]) -> Case:
    request = replace(
        case.request,
        goal=case.request.goal or task.goal,
        requester=case.request.requester or task.requester,
        steps=case.request.steps or [each.text for each in steps[-INHERITED_STEPS:]],
    )
    return replace(case, request=request)


def update(
    before: Task | None, agent: str, report: TaskUpdate, now: float
) -> tuple[Task, TaskStep | None, list[Event]]:
    """The task after its agent's report, the step to add to it, and what goes on record."""
    most = limits.FEEDBACK_LENGTH
    task = before or Task(format=FORMAT, id=report.task, agent=agent, started_at=now)
    task = replace(task, goal=(report.goal or task.goal)[:most], requester=report.requester or task.requester)
    if report.status is not None and task.stopped_by is None:
        ended_at = None if report.status == "running" else now
        task = replace(task, status=report.status, detail=report.detail[:most], ended_at=ended_at)
    types: list[EventType] = ["task_started"] if before is None else []
    if task.ended_at and (before is None or before.status != task.status):
        types.append("task_ended")
    events = [
        Event(type=each, at=now, agent=agent, detail={"task": task.id, "status": task.status})
        for each in types
    ]
    return task, None if report.step is None else TaskStep(report.step[:most], now), events


def instruct(change: Change, person: str, text: str, *, with_yes: bool) -> None:
    if change.task is not None:
        instructions = [
            *change.task.instructions,
            Instruction(text, person, change.now, change.case.id, with_yes),
        ]
        change.set_task(instructions=instructions[-limits.TASK_INSTRUCTIONS :])
        change.record("instruction", person, text=text, with_yes=with_yes or None)


def remove_instructions(
    change: Change, is_meant: Callable[[Instruction], bool], actor: Actor | None = None
) -> None:
    standing = change.task.instructions if change.task else []
    for each in filter(is_meant, standing):
        by, via = (actor.person, actor.via) if actor else (None, None)
        change.record("instruction_removed", by, via, people=[each.by], text=each.text)
    change.set_task(instructions=[each for each in standing if not is_meant(each)])
    change.set(instructions=[each for each in change.case.instructions if not is_meant(each)])


def take_instruction_back(change: Change, actor: Actor, values: Mapping[str, str]) -> None:
    """Those that were given on this request: one's own, or anybody's for an admin."""
    takes_all = is_admin(actor.person, change.policy, change.now)

    def is_meant(each: Instruction) -> bool:
        return each.request in (None, change.case.id) and (takes_all or each.by == actor.person)

    if not any(map(is_meant, change.case.instructions)):
        raise Problem(
            409, "no_instruction", Phrase("No standing instruction of yours was given on this request.")
        )
    remove_instructions(change, is_meant, actor)


def stop(change: Change, actor: Actor) -> None:
    if change.task is not None:
        change.set_task(status="stopped", stopped_by=actor.person, ended_at=change.now)
        change.record("task_stopped", actor.person, actor.via, task=change.task.id)


def carry_instructions(change: Change) -> None:
    """Onto a case that was open, so that its decision brings them to the agent."""
    if change.task is not None:
        change.set(instructions=change.task.instructions)
