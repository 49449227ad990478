import signal
from concurrent.futures import ThreadPoolExecutor, wait
from types import SimpleNamespace

import httpx
import psutil
import pytest

from handraise.bot.serve import scaling
from tests.fakes.waiting import eventually


@pytest.mark.parametrize(
    ("loads", "host", "count", "shed"),
    [
        ([95], [95, 10, 10], 2, []),
        ([95], [95, 50, 60], 2, []),
        ([95], [95, 100, 60], 1, []),
        ([40], [40, 0, 0], 1, []),
        ([95], [100, 90, 90], 1, []),
        ([95, 5], [95, 5, 0], 2, [0]),
        ([95, 90, 90], [95, 90, 90, 0], 3, []),
    ],
)
def test_a_process_is_added_only_if_all_are_busy_and_a_core_is_free(monkeypatch, loads, host, count, shed):
    class Process:
        def __init__(self, pid):
            self.cpu_percent, self.send_signal = lambda: loads[pid], lambda number: signalled.append(pid)

    signalled, clock = [], iter([100, 110])
    machine = SimpleNamespace(Process=Process, Error=psutil.Error, cpu_percent=lambda percpu: host)
    monkeypatch.setattr(scaling, "psutil", machine)
    monkeypatch.setattr(scaling, "usable_cores", lambda: 3)
    monkeypatch.setattr(scaling, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    scaler = scaling.Scaler(None)
    scaler.count = len(loads)
    for _ in range(2):
        scaler.look_at(range(len(loads)))
    assert (scaler.count, signalled) == (count, shed)


def test_two_api_processes_serve_one_port_and_pass_connections_on(world):
    world.write()
    serve = psutil.Process(world.serve("--only", "api", "--api-processes", "2").pid)
    apis, request = serve.children(), world.submit()
    assert len(apis) == 2

    def is_told_to_move():
        with httpx.Client(headers={"Authorization": "Bearer order-bot-token"}, trust_env=False) as client:
            waiting = pool.submit(client.get, f"{world.url}/v1/requests/{request['id']}?wait=1")
            while not waiting.done():
                for each in apis:
                    each.send_signal(signal.SIGUSR1)
                wait([waiting], 0.1)
            return waiting.result().headers.get("connection") == "close"

    with ThreadPoolExecutor(1) as pool:
        eventually(is_told_to_move)
    assert world.decide(request).status_code == 200
    assert serve.children() == apis
