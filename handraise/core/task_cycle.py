"""How a task goes: its start, what its requests inherit, people's instructions, and its end."""

from collections.abc import Sequence

from msgspec.structs import replace

from handraise.core import limits
from handraise.core.case import FORMAT, Case, Instruction
from handraise.core.change import Change
from handraise.core.commands import Actor
from handraise.core.event import Event, EventType
from handraise.core.task import Task, TaskStep, TaskUpdate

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


def instruct(change: Change, person: str, text: str) -> None:
    if change.task is not None:
        instructions = [*change.task.instructions, Instruction(text, person, change.now)]
        change.set_task(instructions=instructions[-limits.TASK_INSTRUCTIONS :])
        change.record("instruction", person, text=text)


def stop(change: Change, actor: Actor) -> None:
    if change.task is not None:
        change.set_task(status="stopped", stopped_by=actor.person, ended_at=change.now)
        change.record("task_stopped", actor.person, actor.via, task=change.task.id)


def carry_instructions(change: Change) -> None:
    """Onto a case that was open, so that its decision brings them to the agent."""
    if change.task is not None:
        change.set(instructions=change.task.instructions)
