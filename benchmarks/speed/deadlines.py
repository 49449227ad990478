"""How late deadlines fire with two bots, one of which is killed and started again meanwhile."""

import subprocess
import time

import psutil

from benchmarks.speed import service
from benchmarks.speed.wire import percentiles
from tests.fakes.waiting import eventually
from tests.redis_server import free_port

COUNT = 200


def measure():
    with service.serving() as world:
        second = ["--only", "timers,api"]
        other = psutil.Process(world.serve(*second, port=free_port(), stderr=subprocess.DEVNULL).pid)
        requests = [world.submit(timeout=2 + number / 25, on_timeout="expire") for number in range(COUNT)]
        time.sleep(3)
        for process in (other, *other.children()):
            process.kill()
        world.serve(*second, port=free_port(), stderr=subprocess.DEVNULL)
        eventually(lambda: not world.case(requests[-1]).is_open)
        cases = [world.case(each) for each in requests]
        late = [case.decision.at - case.created_at - case.request.timeout for case in cases]
        repeated = sum(len(world.events(each, "timed_out")) != 1 for each in requests)
    return percentiles(late) | {"max": round(1000 * max(late)), "not_once": repeated}
