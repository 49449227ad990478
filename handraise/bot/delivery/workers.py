"""RQ: a queue and a few non-forking workers per connector, fed from the outbox."""

import logging
import threading
from contextlib import suppress

from rq import Queue, SimpleWorker
from rq.exceptions import DequeueTimeout
from rq.timeouts import TimerDeathPenalty

from handraise.bot.commands.handler import Commands
from handraise.bot.delivery.drain import drain
from handraise.store.coordination.rate_limit import paused_until
from handraise.store.delivery import outbox
from handraise.store.delivery.pubsub import work_or_time
from handraise.store.delivery.queues import DEQUEUE_SECONDS, open_queue
from handraise.store.redis.connection import StoreError
from handraise.store.store import Store

# The work is waiting on a platform, so threads suffice.
_WORKERS_PER_CONNECTOR = 4
_SWEEP_SECONDS = 0.1

_here = threading.local()

log = logging.getLogger("handraise.delivery")


def drain_job(connector: str, destination: str) -> None:
    """Queued jobs name this function, so it stays where it is."""
    drain(_here.commands, connector, destination)


def run_workers(commands: Commands, stop: threading.Event) -> None:
    """Deliver until `stop` is set, then finish the calls in flight."""
    logging.getLogger("rq.worker").setLevel(logging.WARNING)
    queues: dict[str, Queue] = {}
    locks: list[threading.Lock] = []
    while not stop.is_set():
        try:
            for _ in work_or_time(commands.store, _SWEEP_SECONDS):
                if stop.is_set():
                    break
                for name in commands.setup.connectors:
                    if name not in queues:
                        queues[name] = open_queue(commands.store, name)
                        locks += [
                            _start_worker(commands, queues[name], stop) for _ in range(_WORKERS_PER_CONNECTOR)
                        ]
                    _dispatch(commands.store, name, queues[name], commands.clock())
        except StoreError as error:
            log.warning("Delivery waits for Redis: %s", error)
            stop.wait(0.5)
    for lock in locks:
        if lock.acquire(timeout=20):
            lock.release()


def _start_worker(commands: Commands, queue: Queue, stop: threading.Event) -> threading.Lock:
    busy = threading.Lock()

    def run() -> None:
        _here.commands = commands
        while not stop.is_set():
            try:
                _work(queue, stop, busy)
            except StoreError:
                stop.wait(0.5)
            except Exception:
                log.exception("A worker failed")
                stop.wait(0.5)

    threading.Thread(target=run, name=f"worker-{queue.name}", daemon=True).start()
    return busy


def _work(queue: Queue, stop: threading.Event, busy: threading.Lock) -> None:
    """In place of `Worker.work`, which needs the main thread for its signals."""
    connection, serializer = queue.connection, queue.serializer
    worker = SimpleWorker([queue], connection=connection, serializer=serializer, worker_ttl=DEQUEUE_SECONDS)
    worker.death_penalty_class = TimerDeathPenalty
    worker.register_birth()
    while not stop.is_set():
        worker.heartbeat()
        if worker.should_run_maintenance_tasks:
            worker.run_maintenance_tasks()
        with suppress(DequeueTimeout):
            if found := Queue.dequeue_any([queue], DEQUEUE_SECONDS, connection, serializer=serializer):
                with busy:
                    if stop.is_set():
                        queue.enqueue_job(found[0], at_front=True)
                    else:
                        worker.execute_job(*found)
    worker.register_death()


def _dispatch(store: Store, connector: str, queue: Queue, now: float) -> None:
    free = outbox.free_and_due(store, connector, now, 200)
    if not free or paused_until(store, connector, now):
        return
    # The outbox holds the backlog; the queue holds only what the workers can start on soon.
    for destination in free[: max(2 * _WORKERS_PER_CONNECTOR - queue.count, 0)]:
        if outbox.lease_on(store, destination).reserve():
            queue.enqueue(drain_job, connector, destination, result_ttl=0, failure_ttl=3600, job_timeout=-1)
