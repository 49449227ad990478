"""RQ's queue for each connector."""

from rq import Queue, Worker
from rq.serializers import JSONSerializer

from handraise.store.redis.connection import connect
from handraise.store.store import Store

DEQUEUE_SECONDS = 5


def open_queue(store: Store, connector: str) -> Queue:
    connection = connect(store.url, text=False, timeout=DEQUEUE_SECONDS + 20)
    return Queue(f"handraise-{connector}", connection, serializer=JSONSerializer)


def has_workers(store: Store, connector: str) -> bool:
    return bool(Worker.count(queue=open_queue(store, connector)))
