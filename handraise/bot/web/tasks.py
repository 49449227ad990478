"""The list of tasks, and a task's page."""

from fastapi import Response

from handraise.bot.web.answer_form import whole_number
from handraise.bot.web.inbox import PAGE_SIZE
from handraise.bot.web.pages import Pages
from handraise.bot.web.rendering import render_inside
from handraise.bot.web.rows import row_of
from handraise.bot.web.visit import Visit
from handraise.model.task import Task
from handraise.store.requests.cases import count_between
from handraise.store.requests.lookup import find_task
from handraise.store.requests.tasks import latest_tasks
from handraise.util.problem import Problem

pages = Pages()

# Someone who may see few tasks gets a short page with a way on, rather than a long wait.
_MOST_READ = 500


@pages.get("/tasks", "person")
def task_list(visit: Visit) -> Response:
    start = end = whole_number(visit.query.get("start", "")) or 0
    most = PAGE_SIZE if visit.sees_all else _MOST_READ
    latest = latest_tasks(visit.commands.store, start, most + 1)
    tasks: list[tuple[Task, float]] = []
    for task, written in latest[:most]:
        if len(tasks) == PAGE_SIZE:
            break
        end += 1
        if visit.sees_all or visit.cases(agent=task.agent, task=task.id, limit=1)[0]:
            tasks.append((task, written))
    return render_inside(
        visit, "tasks.html", tasks=tasks, start=start, end=end if start + len(latest) > end else None
    )


@pages.get("/task", "person")
def task_page(visit: Visit) -> Response:
    """The id is in the query, since an agent may name a task anything, even ".."."""
    commands, agent, task_id = visit.commands, visit.query.get("agent", ""), visit.query.get("id", "")
    task, steps = find_task(commands.store, agent, task_id) or (None, [])
    cases, cursor = visit.cases(agent=agent, task=task_id, cursor=visit.query.get("cursor"), limit=PAGE_SIZE)
    if task is None or not (cases or visit.sees_all):
        raise Problem(404, "not_found", visit.say("There is no such task, or it is not yours to see."))
    listed = count_between(commands.store, f"task:{agent}:{task_id}", cursor, visit.query.get("cursor"))
    return render_inside(
        visit,
        "task.html",
        task=task,
        steps=steps,
        is_old=task.started_at < visit.now - visit.setup.config.retention,
        rows=[row_of(visit, case) for case in cases],
        cursor=cursor,
        hidden=listed - len(cases),
    )
