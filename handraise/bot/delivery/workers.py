"""RQ: a queue and a few non-forking workers per connector, fed from the outbox."""

import logging
import threading

from redis import RedisError
from rq import Queue, SimpleWorker
from rq.exceptions import StopRequested
from rq.job import Job
from rq.serializers import JSONSerializer
from rq.timeouts import TimerDeathPenalty

from handraise.bot.bot import Bot
from handraise.bot.delivery import lease
from handraise.bot.delivery.drain import drain
from handraise.bot.delivery.pace import pause_key
from handraise.store import outbox
from handraise.store.connection import connect

# The work is waiting on a platform, so threads suffice.
_WORKERS_PER_CONNECTOR = 4
_SWEEP_SECONDS = 0.1
_DEQUEUE_SECONDS = 10

_here = threading.local()

log = logging.getLogger("handraise.delivery")


def queue_name(connector: str) -> str:
    return f"handraise-{connector}"


def drain_job(connector: str, destination: str) -> None:
    drain(_here.bot, connector, destination)


class _ThreadWorker(SimpleWorker):
    """A worker that can live in a thread: no signals, and an event to stop it."""

    death_penalty_class = TimerDeathPenalty
    stop: threading.Event
    busy: threading.Lock

    def _install_signal_handlers(self) -> None:
        pass

    def subscribe(self) -> None:
        pass

    def check_for_suspension(self, burst: bool) -> None:
        if self.stop.is_set():
            raise StopRequested

    def procline(self, message: str) -> None:
        # RQ calls this each time it starts to wait, even while it has no connection.
        if self.stop.is_set() and message.startswith("Listening"):
            raise StopRequested

    def execute_job(self, job: Job, queue: Queue) -> None:
        with self.busy:
            if self.stop.is_set():
                queue.enqueue_job(job, at_front=True)
            else:
                super().execute_job(job, queue)


def run_workers(bot: Bot, stop: threading.Event) -> None:
    """Deliver until `stop` is set, then finish the calls in flight."""
    connection = connect(bot.redis_url, text=False, timeout=_DEQUEUE_SECONDS + 20)
    queues: dict[str, Queue] = {}
    locks: list[threading.Lock] = []
    while not stop.is_set():
        try:
            with bot.redis.pubsub(ignore_subscribe_messages=True) as hints:
                hints.subscribe(outbox.WORK)
                while not stop.is_set():
                    for name in bot.setup.connectors:
                        if name not in queues:
                            queues[name] = Queue(queue_name(name), connection, serializer=JSONSerializer)
                            locks += [
                                _start_worker(bot, queues[name], stop) for _ in range(_WORKERS_PER_CONNECTOR)
                            ]
                        _dispatch(bot, name, queues[name])
                    # The hint only hurries the sweep, which finds whatever is due.
                    hint = hints.get_message(timeout=_SWEEP_SECONDS)
                    while hint is not None:
                        hint = hints.get_message()
        except RedisError as error:
            log.warning("Delivery waits for Redis: %s", error)
            stop.wait(0.5)
    for lock in locks:
        if lock.acquire(timeout=20):
            lock.release()


def _start_worker(bot: Bot, queue: Queue, stop: threading.Event) -> threading.Lock:
    busy = threading.Lock()

    def run() -> None:
        _here.bot = bot
        while not stop.is_set():
            try:
                worker = _ThreadWorker(
                    [queue],
                    connection=queue.connection,
                    serializer=JSONSerializer,
                    worker_ttl=_DEQUEUE_SECONDS + 15,
                )
                worker.stop, worker.busy, worker.max_connection_wait_time = stop, busy, 1.0
                worker.work(logging_level="CRITICAL")
            except RedisError:
                pass
            stop.wait(0.5)

    threading.Thread(target=run, name=f"worker-{queue.name}", daemon=True).start()
    return busy


def _dispatch(bot: Bot, connector: str, queue: Queue) -> None:
    now = bot.clock()
    due = bot.redis.zrangebyscore(outbox.owed_key(connector), "-inf", now, 0, 200)
    if not due:
        return
    paused_until, *holders = bot.redis.mget([pause_key(connector), *map(lease.lease_key, due)])
    free = [destination for destination, holder in zip(due, holders, strict=True) if holder is None]
    if not free or float(paused_until or 0) > now:
        return
    # The outbox holds the backlog; the queue holds only what the workers can start on soon.
    for destination in free[: max(2 * _WORKERS_PER_CONNECTOR - queue.count, 0)]:
        if bot.redis.set(lease.lease_key(destination), lease.QUEUED, nx=True, ex=lease.SECONDS):
            queue.enqueue(drain_job, connector, destination, result_ttl=0, failure_ttl=3600, job_timeout=-1)
