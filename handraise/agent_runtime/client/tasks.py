"""One run of an agent: its steps and its ending go on record, and its requests inherit from it."""

import contextlib
from contextvars import Token
from typing import Any

from handraise.agent_runtime.errors import Paused, Refused
from handraise.agent_runtime.protocol import exchange, task_scope
from handraise.agent_runtime.protocol.decision import as_detail, describe
from handraise.agent_runtime.protocol.drafting import require_name
from handraise.agent_runtime.protocol.session import Flow, Session
from handraise.agent_runtime.protocol.task_scope import TaskScope
from handraise.agent_runtime.transports.base import Call
from handraise.model.task import TaskUpdate
from handraise.model.view import TaskView
from handraise.util import exact_json

_STEP_LENGTH = 1000


class BaseTask:
    def __init__(self, session: Session, id: str, goal: str | None, requester: str | None) -> None:
        require_name("The task's id", id)
        if requester is not None:
            require_name("requester", requester)
        self.id = id
        self._session = session
        self._scope = TaskScope(id, goal, requester)
        self._tokens: list[Token[TaskScope | None]] = []

    def _start(self) -> Flow[None]:
        yield from self._update(goal=self._scope.goal, requester=self._scope.requester, status="running")
        self._tokens.append(task_scope.current.set(self._scope))

    def _step(self, text: str) -> Flow[None]:
        text = as_detail(str(text), self._scope.secrets)[:_STEP_LENGTH]
        self._scope.steps.append(text)
        yield from self._update(step=text)

    def _end(self, error: BaseException | None) -> Flow[None]:
        task_scope.current.reset(self._tokens.pop())
        if isinstance(error, SystemExit) and not error.code:
            error = None
        if isinstance(error, Paused | GeneratorExit) or (error is None and self._scope.parked):
            return
        # The background logs a refusal. Raising it would hide how the task itself ended.
        with contextlib.suppress(Refused):
            if error is None:
                yield from self._update(status="succeeded")
            else:
                yield from self._update(
                    status="failed", detail=as_detail(describe(error), self._scope.secrets)
                )

    def _update(self, **fields: Any) -> Flow[None]:
        body = exact_json.encode(TaskUpdate(self.id, **fields))
        yield from exchange.post(self._session, Call("update_task", body=body))

    def _read(self) -> Flow[TaskView | None]:
        try:
            return (yield from exchange.fetch(self._session, Call("read_task", self.id), TaskView))
        except Refused as refused:
            if refused.code != "not_found":
                raise
            return None

    def _instructions(self) -> Flow[str]:
        view = yield from self._read()
        return task_scope.as_prompt(view.instructions if view else [])

    def _stopped_by(self) -> Flow[str | None]:
        view = yield from self._read()
        return view.stopped_by if view else None
