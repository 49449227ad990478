"""Cases, tasks and plans that have left Redis: one JSON file each."""

import hashlib
import re
from collections.abc import Iterator
from typing import TypeVar

from msgspec import Struct

from handraise.model.case import FORMAT, Case
from handraise.model.event import Event
from handraise.model.plan import Plan
from handraise.model.task import Task, TaskStep
from handraise.store.blobs.files import Files
from handraise.store.delivery.outbox import Delivery
from handraise.store.requests.cases import NewerFormat
from handraise.util import exact_json

_CASES = "archive/v1/requests"
_TASKS = "archive/v1/tasks"
_PLANS = "archive/v1/plans"
# An id comes from a URL, and must not name any other file.
_ID = re.compile(r"req_[0-9a-z]{5,60}")
_PLAN_ID = re.compile(r"plan_[0-9a-z]{5,60}")


class ArchivedCase(Struct, frozen=True):
    format: int
    case: Case
    timeline: list[Event]
    deliveries: dict[str, Delivery]


class ArchivedTask(Struct, frozen=True):
    format: int
    task: Task
    steps: list[TaskStep]


T = TypeVar("T", ArchivedCase, ArchivedTask, Plan)


def put_case(files: Files, archived: ArchivedCase) -> None:
    files.put(_case_name(archived.case.id), exact_json.encode(archived))


def get_case(files: Files, request_id: str) -> ArchivedCase | None:
    return _get(files, _case_name(request_id), ArchivedCase) if _ID.fullmatch(request_id) else None


def case_ids(files: Files, after: str = "") -> Iterator[str]:
    """Oldest first."""
    for name, _ in files.under(_CASES, after and _case_name(after)):
        yield name.rpartition("/")[2].removesuffix(".json")


def put_task(files: Files, archived: ArchivedTask) -> None:
    """An earlier run under the same id is kept beside it."""
    name = _task_name(archived.task.agent, archived.task.id)
    earlier = _get(files, name, ArchivedTask)
    if earlier is not None and earlier.task.started_at != archived.task.started_at:
        files.put(name.replace(".json", f".{earlier.task.started_at:.0f}.json"), exact_json.encode(earlier))
    files.put(name, exact_json.encode(archived))


def get_task(files: Files, agent: str, task_id: str) -> ArchivedTask | None:
    return _get(files, _task_name(agent, task_id), ArchivedTask)


def all_tasks(files: Files) -> Iterator[ArchivedTask]:
    return (found for name, _ in files.under(_TASKS) if (found := _get(files, name, ArchivedTask)))


def put_plan(files: Files, plan: Plan) -> None:
    files.put(f"{_PLANS}/{plan.id}.json", exact_json.encode(plan))


def get_plan(files: Files, plan_id: str) -> Plan | None:
    return _get(files, f"{_PLANS}/{plan_id}.json", Plan) if _PLAN_ID.fullmatch(plan_id) else None


def _get(files: Files, name: str, shape: type[T]) -> T | None:
    data = files.get(name)
    if data is None:
        return None
    archived = exact_json.decode(data, shape)
    if archived.format > FORMAT:
        raise NewerFormat(f"{name} has format {archived.format}, newer than {FORMAT}. Upgrade Handraise.")
    return archived


def _case_name(request_id: str) -> str:
    # An id begins with its time, so a folder holds about 70 minutes, and names sort by age.
    return f"{_CASES}/{request_id[4:9]}/{request_id}.json"


def _task_name(agent: str, task_id: str) -> str:
    digest = hashlib.sha256(f"{agent}:{task_id}".encode()).hexdigest()
    return f"{_TASKS}/{digest[:2]}/{digest}.json"
