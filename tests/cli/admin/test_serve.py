"""The real command, with real processes."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from handraise import Client, Request
from tests.cli.running import handraise
from tests.fakes.waiting import eventually
from tests.redis_server import free_port


def family(process):
    return psutil.Process(process.pid).children(recursive=True)


def are_gone(processes):
    return not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in processes)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_serve_runs_its_own_redis_restarts_what_dies_and_leaves_nothing(world, ending):
    world.write(redis=None)
    serve = world.serve()
    with Client(world.url, "order-bot-token") as client, ThreadPoolExecutor() as pool:
        ticket = client.submit(Request("refund", "Refund?"))
        waiting = pool.submit(ticket.wait, 120)
        first = family(serve)
        assert any("redis-server" in each.name() or "valkey" in each.name() for each in first)
        if ending == signal.SIGTERM:
            world.write(rules=[{"name": "broken since"}])
            for process in first:
                process.kill()
            eventually(lambda: are_gone(first) and world.is_ready(), timeout=90)
        assert world.decide(ticket).status_code == 200
        assert waiting.result().by == ["mei"]
    parts = family(serve)
    serve.send_signal(ending)
    assert serve.wait(60) == (0 if ending == signal.SIGTERM else -ending)
    eventually(lambda: are_gone(parts))


def test_a_deadline_fires_once_with_two_bots_and_across_a_restart(durable_world):
    world = durable_world
    steps = [{"to": ["mei"], "wait": "1s"}, {"to": ["omar"], "wait": "1h"}, {"to": ["lena"]}]
    world.write(rules=[{"name": "r", "steps": steps}])
    bots = [world.serve("--only", "api,timers", port=port) for port in (world.port, free_port())]
    requests = [world.submit() for _ in range(20)]
    eventually(lambda: all(world.events(each, "escalated") for each in requests))
    last = world.submit()
    for process in [*bots, *(part for commands in bots for part in family(commands))]:
        process.kill()
    world.serve("--only", "api,timers", port=free_port())
    eventually(lambda: world.events(last, "escalated"))
    assert [len(world.events(each, "escalated")) for each in [*requests, last]] == [1] * 21


def test_a_missing_redis_and_a_taken_port_are_messages(world):
    world.start()
    command = [sys.executable, "-m", "handraise", "serve", "--config", world.config_path]
    taken = subprocess.run([*command, "--port", str(world.port)], capture_output=True, text=True)
    assert taken.returncode == 1 and "Pick another --port" in taken.stderr
    assert "did you mean 'workers'" in handraise("serve", "--only", "worker").err
    world.write(redis=None)
    missing = subprocess.run(
        [*command, "--port", "0"], capture_output=True, text=True, env={"PATH": "/nowhere"}
    )
    assert missing.returncode == 1 and "install" in missing.stderr and "Traceback" not in missing.stderr
