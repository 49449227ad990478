"""Desktop actions outlive the tool call that starts them, since a person takes longer than a client waits."""

import contextvars
import secrets
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from threading import Lock

from mcp.server.mcpserver.exceptions import ToolError

from handraise.agent_runtime.client.tickets import Ticket
from handraise.agent_runtime.errors import HandraiseError
from handraise.agent_runtime.mcp.replies import Reply, pending


class Jobs:
    """One at a time: there is one mouse, and a second action would change what the first one showed."""

    def __init__(self, waiting: Callable[[], Ticket | None]) -> None:
        self._waiting = waiting
        self._thread = ThreadPoolExecutor(1)
        self._lock = Lock()
        self._jobs: dict[str, Future[Reply]] = {}

    def __contains__(self, id: str) -> bool:
        return id in self._jobs

    def start(self, work: Callable[[], Reply], seconds: float) -> Reply:
        with self._lock:
            last = next(reversed(self._jobs), None)
            if last and not self._jobs[last].done():
                raise ToolError(
                    f"Nothing was done: the action {last} is still under way. Call get_human_feedback with"
                    " that request_id until it ends, or withdraw_request."
                )
            id = f"action_{secrets.token_hex(6)}"
            self._jobs[id] = self._thread.submit(contextvars.copy_context().run, work)
        return self.wait(id, seconds)

    def wait(self, id: str, seconds: float) -> Reply:
        job = self._jobs[id]
        if wait([job], seconds).done:
            return job.result() | {"request_id": id}
        ticket = self._waiting()
        return pending(id, ticket.waiting_for if ticket else [])

    def withdraw(self, id: str) -> Reply:
        """Too late for an action that is already approved: the reply then says that it was done."""
        job = self._jobs[id]
        while not job.done():
            if ticket := self._waiting():
                try:
                    ticket.cancel("The agent withdrew it.")
                except HandraiseError as error:
                    if getattr(error, "code", "") != "closed":
                        raise
            wait([job], 0.2)
        return self.wait(id, 0)

    def close(self) -> None:
        """No card should outlive the only process that could act on it."""
        with suppress(HandraiseError, ToolError):
            for id in list(self._jobs)[-1:]:
                self.withdraw(id)
        self._thread.shutdown(wait=False)
