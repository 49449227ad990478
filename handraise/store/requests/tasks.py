"""Tasks in Redis."""

from collections.abc import Iterator
from typing import Any

from handraise.model.task import Task, TaskStep
from handraise.store.redis import keys
from handraise.store.redis.connection import texts
from handraise.store.redis.transaction import Transaction
from handraise.store.store import Store
from handraise.util import exact_json, limits

_PAGE = 500


def load_task(transaction: Transaction, agent: str, task_id: str) -> Task | None:
    return transaction.load(keys.task(agent, task_id), Task)


def written_since(store: Store, since: float) -> Iterator[Task]:
    names = texts(store.redis.zrangebyscore(keys.TASKS, since, "+inf"))
    for start in range(0, len(names), _PAGE):
        yield from store.load_all(
            [keys.task(*name.split(":", 1)) for name in names[start : start + _PAGE]], Task
        )


def latest_tasks(store: Store, start: int, count: int) -> list[tuple[Task, float]]:
    """Each with the time at which it was last written, the latest first."""
    found: Any = store.redis.zrevrange(keys.TASKS, start, start + count - 1, withscores=True)
    written = dict(found)
    tasks = store.load_all([keys.task(*name.split(":", 1)) for name in written], Task)
    return [(task, written[f"{task.agent}:{task.id}"]) for task in tasks]


def make_due(transaction: Transaction, task: Task) -> None:
    """Bring the deadline of each of its cases forward to now."""
    for each in texts(transaction.redis.zrange(keys.index(f"task:{task.agent}:{task.id}"), 0, -1)):
        transaction.write("ZADD", keys.DEADLINES, "XX", 0, each)


def write_task(transaction: Transaction, task: Task, now: float) -> None:
    transaction.save(keys.task(task.agent, task.id), task)
    transaction.write("ZADD", keys.TASKS, now, f"{task.agent}:{task.id}")


def write_step(transaction: Transaction, task: Task, step: TaskStep) -> None:
    key = keys.task_steps(task.agent, task.id)
    transaction.write("RPUSH", key, exact_json.dumps(step))
    transaction.write("LTRIM", key, -limits.TASK_STEPS, -1)


def read_steps(store: Store, agent: str, task_id: str, last: int = limits.TASK_STEPS) -> list[TaskStep]:
    return [
        exact_json.decode(each, TaskStep)
        for each in store.redis.lrange(keys.task_steps(agent, task_id), -last, -1)
    ]
