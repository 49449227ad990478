"""Imports the frameworks once, which is slow, and forks an agent's process for each line that it reads."""

import json
import os
import runpy
import signal
import sys
import time
import traceback
from pathlib import Path

from handraise import AlreadyClaimed, Client
from handraise.adapters import GelabDriver
from tests.agent_runtime.adapters.shops import Shop

TURNS = [[("A1", 1200), ("B2", 80.5)]]


def agent(kind, command, run_id=None):
    if kind == "gelab":
        adapter, given = GelabDriver(Client(), os.environ["GELAB_URL"]), ("phone-1", "Order a latte")
        told = json.dumps
    else:
        shop = Shop(kind, Client(), Path.cwd(), TURNS, durable=True)
        adapter, given, told = shop.adapter, shop.input, shop.told
    if command == "run":
        print(told(adapter.run(*given)))
        return
    print("ready:", *adapter.ready(), flush=True)
    while not Path("go").exists():  # so that rivals set off together
        time.sleep(0.002)
    try:
        print("resumed:", told(adapter.resume(run_id).result))
    except AlreadyClaimed:
        print("too late")


def example(path, command):
    sys.argv = [path, command]
    runpy.run_path(path, run_name="__main__")


if __name__ == "__main__":
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for line in sys.stdin:
        job = json.loads(line)
        if child := os.fork():
            print(child, flush=True)
            continue
        try:
            sys.stdout = sys.stderr = open(job["output"], "a", buffering=1)  # noqa: SIM115
            os.chdir(job["folder"])
            os.environ.update(job["environment"])
            {"agent": agent, "example": example}[job["function"]](*job["arguments"])
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(0)  # as abruptly as an RQ work horse
