"""The task that the running code is inside of, and what its requests inherit."""

from collections import deque
from collections.abc import Iterable
from contextvars import ContextVar

from msgspec.structs import replace

from handraise.model.request import Request
from handraise.model.view import InstructionView

RECENT_STEPS = 20


class TaskScope:
    def __init__(self, id: str, goal: str | None, requester: str | None) -> None:
        self.id = id
        self.goal = goal
        self.requester = requester
        self.steps: deque[str] = deque(maxlen=RECENT_STEPS)
        self.secrets: list[str] = []  # values that people typed in secret, to keep out of its reports
        self.parked: set[str] = set()  # open requests with a checkpoint: the task goes on in a later process


current: ContextVar[TaskScope | None] = ContextVar("handraise_task", default=None)


def inherit(request: Request) -> Request:
    scope = current.get()
    if scope is None or request.task not in (None, scope.id):
        return request
    return replace(
        request,
        task=scope.id,
        goal=request.goal or scope.goal or "",
        requester=request.requester or scope.requester,
        steps=request.steps or list(scope.steps),
    )


def as_prompt(instructions: Iterable[InstructionView]) -> str:
    lines = [f"- {each.by}: {' '.join(each.text.split())}" for each in instructions]
    return "\n".join(["Instructions from people, for the rest of this task:", *lines]) if lines else ""
