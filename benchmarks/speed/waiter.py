"""One blocked call after another, for `wake`. A script, so that another checkout's Python can run it."""

import json
import sys
import time

import redis


def through_the_sdk(url, request):
    from handraise import Client, Request

    client = Client(url, "order-bot-token", agent="order-bot")
    while True:
        ticket = client.submit(Request(**json.loads(request)))
        print(ticket.id, flush=True)
        assert ticket.wait()
        print(time.monotonic(), flush=True)


def bare(url):
    connection = redis.Redis.from_url(url)
    changes = connection.pubsub()
    changes.subscribe("bare")
    changes.get_message(timeout=5)
    for number in range(sys.maxsize):
        print(f"bare:{number}", flush=True)
        assert connection.get(changes.get_message(timeout=60)["data"])
        print(time.monotonic(), flush=True)


if __name__ == "__main__":
    (through_the_sdk if sys.argv[2:] else bare)(*sys.argv[1:])
