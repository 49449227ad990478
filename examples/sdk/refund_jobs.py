"""An RQ job that asks and frees its worker, and the job that continues it.

From this folder, with QUEUE_URL naming your own Redis:

    rq worker refunds --url "$QUEUE_URL" --serializer json
    python -c "import refund_jobs; refund_jobs.listener.run()"
    python -c "import refund_jobs; refund_jobs.queue.enqueue(refund_jobs.start_refund, '8812', '120.50')"
"""

import os
from decimal import Decimal

from redis import Redis
from rq import Queue
from rq.serializers import JSONSerializer

from handraise import Client, Decision, Listener, Request

client = Client()
queue = Queue("refunds", connection=Redis.from_url(os.environ["QUEUE_URL"]), serializer=JSONSerializer)
listener = Listener(client, queue)


def start_refund(order: str, amount: str) -> None:
    client.submit(
        Request(
            "refund",
            f"Refund order {order}?",
            args={"order": order, "amount": Decimal(amount)},
            editable=["amount"],
            key=f"queued-refund-{order}",  # a retried job rejoins the same request
            checkpoint={"next": "send_apology"},
        )
    )


@listener.on_decision("refund")
def finish_refund(decision: Decision) -> None:
    if not decision:
        print(decision.summary)
        return
    with decision.claim():
        print(f"Refunded {decision.args['amount']} for order {decision.args['order']}")
