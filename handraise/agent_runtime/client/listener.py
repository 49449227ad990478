"""Runs the agent's own functions when a paused request is decided, or a person presses Undo."""

import functools
import inspect
import logging
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from handraise.agent_runtime.client.base import BaseClient
from handraise.agent_runtime.errors import AlreadyClaimed, Revoked, Unavailable
from handraise.agent_runtime.protocol import flows
from handraise.agent_runtime.protocol.decision import Decision
from handraise.agent_runtime.protocol.session import run
from handraise.model.case import Purpose
from handraise.model.view import RequestView
from handraise.model.wire import ListQuery

if TYPE_CHECKING:
    from rq import Queue

log = logging.getLogger("handraise")

Handler = Callable[[Decision], Any]
Job = Callable[[str], None]

# How long a request that was dispatched, and is still unclaimed, is left before it is tried again.
RETRY_SECONDS = 60


class Listener:
    """With a `queue`, handlers run as RQ jobs on it. Without one, they run in the listening thread."""

    def __init__(self, client: BaseClient, queue: "Queue | None" = None) -> None:
        self._session = client._session
        self._queue = queue
        self._jobs: dict[tuple[str, Purpose], Job] = {}
        self._dispatched_at: dict[tuple[str, Purpose], float] = {}

    def on_decision(self, action: str) -> Callable[[Handler], Job]:
        """Run the function once for each request of `action` that has a checkpoint, however it closes."""
        return functools.partial(self._register, action, "resume")

    def on_undo(self, action: str) -> Callable[[Handler], Job]:
        """Run the function once for each request of `action` that a person asks to undo."""
        return functools.partial(self._register, action, "undo")

    def run(self, stop: threading.Event | None = None, *, every: float = 1) -> None:
        """Poll until `stop` is set, through any outage."""
        outages: tuple[type[Exception], ...] = (Unavailable,)
        if self._queue is not None:  # otherwise redis-py may not be installed
            from handraise.store.redis.connection import StoreError

            outages += (StoreError,)
        stop = stop or threading.Event()
        while not stop.is_set():
            try:
                self.poll()
            except outages as error:
                log.warning("The listener will try again: %s", error)
            stop.wait(every)

    def poll(self) -> int:
        """Run or enqueue all that is due now, and say how many that was."""
        views = run(flows.list_views(self._session, ListQuery(unclaimed=True, resumable=True)))
        since = time.monotonic() - RETRY_SECONDS
        self._dispatched_at = {due: at for due, at in self._dispatched_at.items() if at > since}
        count = 0
        for view in views:
            for purpose in _due(view):
                # The request only picks among functions that this program registered.
                job = self._jobs.get((view.request.action, purpose))
                if job is not None and (view.id, purpose) not in self._dispatched_at:
                    count += self._dispatch(job, view.id, purpose)
                    self._dispatched_at[view.id, purpose] = time.monotonic()
        return count

    def _register(self, action: str, purpose: Purpose, handler: Handler) -> Job:
        if (action, purpose) in self._jobs:
            raise ValueError(f"The action {action!r} already has such a handler. Keep one.")
        importable = handler.__module__ != "__main__" and handler.__qualname__.isidentifier()
        if self._queue is not None and not importable:
            raise ValueError(
                f"An RQ worker could not import {handler.__qualname__}."
                " Define it at the top level of a module other than the one that you run."
            )

        # It takes the handler's name, so an RQ job is that name and a request's id, and nothing more.
        @functools.wraps(handler)
        def job(request_id: str) -> None:
            handle = run(flows.find(self._session, request_id))
            if purpose not in _due(handle.view):
                return
            decision = run(handle.decision())
            claimed = False
            try:
                with decision.claim(purpose):
                    claimed = True
                    _call(handler, decision)
            except AlreadyClaimed:
                if claimed:
                    raise
            except Revoked:
                if claimed:
                    raise
                job(request_id)  # It was taken back since it was read, so the handler gets the no.

        self._jobs[action, purpose] = job
        return job

    def _dispatch(self, job: Job, request_id: str, purpose: Purpose) -> bool:
        if self._queue is not None:
            return _enqueue(self._queue, job, request_id, f"handraise-{purpose}-{request_id}")
        try:
            job(request_id)
        except Exception:
            log.exception("%s failed for request %s.", job.__name__, request_id)
        return True


def _due(view: RequestView) -> list[Purpose]:
    due: list[Purpose] = []
    if view.has_checkpoint and view.status != "noted" and flows.is_unclaimed(view):
        due.append("resume")
    if view.undo is not None and view.undo.by is not None and "undo" not in view.claims:
        due.append("undo")
    return due


def _call(handler: Handler, decision: Decision) -> None:
    result = handler(decision)
    if inspect.iscoroutine(result):
        import asyncio

        asyncio.run(result)


def _enqueue(queue: "Queue", job: Job, request_id: str, job_id: str) -> bool:
    from rq.exceptions import DuplicateJobError, InvalidJobOperation

    try:
        queue.enqueue_call(job, args=(request_id,), job_id=job_id, unique=True)
    except DuplicateJobError:
        # Failed while still unclaimed means that the handler never started, so it is safe to try again.
        earlier = queue.fetch_job(job_id)
        if earlier is None or not earlier.is_failed:
            return False
        try:
            earlier.requeue()
        except InvalidJobOperation:  # another listener got there first
            return False
    return True
