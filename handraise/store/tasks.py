"""Tasks in Redis."""

from typing import Any

from handraise.core import exact_json, limits
from handraise.core.task import Task, TaskStep
from handraise.store import keys
from handraise.store.transaction import Transaction


def write_task(transaction: Transaction, task: Task, now: float) -> None:
    transaction.save(keys.task(task.agent, task.id), task)
    transaction.write("ZADD", keys.TASKS, now, f"{task.agent}:{task.id}")


def write_step(transaction: Transaction, task: Task, step: TaskStep) -> None:
    key = keys.task_steps(task.agent, task.id)
    transaction.write("RPUSH", key, exact_json.dumps(step))
    transaction.write("LTRIM", key, -limits.TASK_STEPS, -1)


def read_task(redis: Any, agent: str, task_id: str) -> Task | None:
    value = redis.get(keys.task(agent, task_id))
    return None if value is None else exact_json.decode(value, Task)


def read_steps(redis: Any, agent: str, task_id: str, last: int = limits.TASK_STEPS) -> list[TaskStep]:
    return [
        exact_json.decode(each, TaskStep) for each in redis.lrange(keys.task_steps(agent, task_id), -last, -1)
    ]
