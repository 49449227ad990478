"""One run of an agent, which groups its requests."""

from typing import Literal

from msgspec import Struct

from handraise.model.case import Instruction

TaskStatus = Literal["running", "succeeded", "failed", "stopped"]


class Task(Struct, frozen=True, kw_only=True):
    format: int
    id: str
    agent: str
    started_at: float
    goal: str = ""
    requester: str | None = None
    status: TaskStatus = "running"
    detail: str = ""
    ended_at: float | None = None
    instructions: list[Instruction] = []
    stopped_by: str | None = None
    ask_all: bool = False  # a time-out took this task's autonomy away
    has_plan: bool = False
    exclusive: bool = False  # nothing runs in it but the items of its plan


class TaskStep(Struct, frozen=True):
    text: str
    at: float


class TaskUpdate(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What an agent reports about a task. The first report starts it."""

    task: str
    goal: str | None = None
    requester: str | None = None
    step: str | None = None
    status: Literal["running", "succeeded", "failed"] | None = None
    detail: str = ""
