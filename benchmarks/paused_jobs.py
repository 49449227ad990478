"""Paused RQ jobs occupy no worker, and all resume, each once.

    python -m benchmarks.paused_jobs [--jobs 1000] [--transport redis]

One RQ worker runs every asking job. It is then killed, the requests are decided, and a new one resumes them.
The service is a real `handraise serve` on a Redis that syncs every write.
"""

import argparse
import importlib
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

from rq import Worker

from benchmarks.speed.service import serving
from benchmarks.targets import report
from tests.fakes.waiting import eventually
from tests.redis_server import RedisServer

EXAMPLES = Path(__file__).parents[1] / "examples/sdk"


def start_worker(log):
    command = [sys.executable, "-c", "from rq.cli import main; main()", "worker", "refunds", "--quiet"]
    options = ["--url", os.environ["QUEUE_URL"], "--serializer", "json", "--worker-class", "rq.SimpleWorker"]
    return subprocess.Popen([*command, *options], cwd=EXAMPLES, stdout=log)


def measure(world, jobs, count, log_path, workers):
    queue, log = jobs.queue, log_path.open("a")
    for order in range(count):
        queue.enqueue(jobs.start_refund, str(order), "120.50", result_ttl=3600)
    started = time.monotonic()
    workers.append(start_worker(log))
    eventually(lambda: queue.finished_job_registry.count == count, timeout=count + 60)
    print(f"{count} jobs asked, on one worker, in {time.monotonic() - started:.1f} s")

    open_ids = world.commands.store.redis.zrange("handraise:index:open", 0, -1)
    eventually(lambda: [worker.get_state() for worker in Worker.all(queue=queue)] == ["idle"])
    running = queue.started_job_registry.count
    print(f"paused: {len(open_ids)} open requests, {running} jobs running, {queue.count} queued")
    workers[0].kill()

    for request_id in open_ids:
        world.decide(request_id).raise_for_status()
    stop, started = threading.Event(), time.monotonic()
    listeners = [threading.Thread(target=jobs.listener.run, args=(stop,), daemon=True) for _ in range(2)]
    workers.append(start_worker(log))
    for listener in listeners:
        listener.start()
    eventually(
        lambda: not world.commands.store.redis.zcard("handraise:index:unclaimed:order-bot"),
        timeout=count + 60,
    )
    eventually(lambda: not queue.count and not queue.started_job_registry.count)
    seconds = time.monotonic() - started
    stop.set()
    for listener in listeners:
        listener.join()

    refunds = [line for line in log_path.read_text().splitlines() if line.startswith("Refunded")]
    done = sum(world.case(each).claims["act"].result.ok for each in open_ids)
    print(
        f"resumed in {seconds:.1f} s: {len(refunds)} runs, {len(set(refunds))} distinct, {done} reported done"
    )
    return len(open_ids) == len(refunds) == len(set(refunds)) == done == count


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument("--transport", choices=["http", "redis"], default="http")
    options = parser.parse_args()
    with serving() as world:
        own_redis, workers = RedisServer(world.folder / "queue"), []
        try:
            url = (
                world.url if options.transport == "http" else world.redis.url.replace("//", "//order-bot:x@")
            )
            world.commands.store.redis.execute_command(
                "ACL", "SETUSER", "order-bot", "on", ">x", "~*", "+@stream"
            )
            os.environ.update(
                HANDRAISE_URL=url,
                HANDRAISE_TOKEN="order-bot-token",
                QUEUE_URL=own_redis.url,
                PYTHONUNBUFFERED="1",
            )
            sys.path.insert(0, str(EXAMPLES))
            passed = measure(
                world, importlib.import_module("refund_jobs"), options.jobs, world.folder / "log", workers
            )
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
            own_redis.kill()
    report([("runs in which a job did not resume exactly once", int(not passed), "at most", 0)])


if __name__ == "__main__":
    main()
