"""Two bots, two workers, a socket and a Redis, and what befalls them."""

import random
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress

import psutil

from handraise.store import outbox
from tests.chaos import checker
from tests.chaos.office import Office, config
from tests.fakes.feishu import FakeFeishu
from tests.fakes.slack import FakeSlack
from tests.fakes.waiting import eventually
from tests.redis_server import free_port


class Host:
    """One `handraise serve`."""

    def __init__(self, world, parts, port):
        self._command = [sys.executable, "-m", "handraise", "serve", "--config", world.config_path]
        self._command += ["--only", parts, "--port", str(port)]
        self._log = world.folder / "serve.log"
        self.start()

    def start(self):
        with self._log.open("a") as log:
            self.process = subprocess.Popen(self._command, stderr=log)

    def kill_a_part(self, dice):
        with suppress(psutil.Error, IndexError):
            dice.choice(psutil.Process(self.process.pid).children()).kill()

    def kill(self):
        parts = psutil.Process(self.process.pid).children() if self.process.poll() is None else []
        for process in (self.process, *parts):
            with suppress(psutil.Error):
                process.kill()
        self.process.wait()
        psutil.wait_procs(parts, timeout=1)

    def revive(self):
        """As systemd would: `serve` gives up if Redis is away when it starts."""
        if self.process.poll() is not None:
            self.start()


def run(world, requests, seed, pause):
    """The broken promises, and a count of what happened. `pause`: seconds between blows, on average."""
    dice, blows, ports = random.Random(seed), Counter(), [world.port, free_port()]
    with FakeSlack() as slack, FakeFeishu() as feishu:
        feishu.events_url = f"{world.url}/feishu/events"
        world.write(**config(slack, feishu, "socket"))
        world.attach()
        hosts = [Host(world, "api,timers", port) for port in ports]
        hosts += [Host(world, "workers", 0), Host(world, "workers,sockets", 0)]
        office = Office(seed, [f"http://127.0.0.1:{port}" for port in ports], world.redis.url, slack, feishu)
        try:
            eventually(lambda: slack.connections, timeout=120)
            for fake in (slack, feishu):
                fake.fail_at_random(seed, rate=0.1)
            agents = threading.Thread(target=office.work, args=(requests,), daemon=True)
            agents.start()
            while agents.is_alive():
                kinds = ["redis", "bot", "worker", "part", "socket"]
                for kind in dice.sample(kinds, len(kinds)):
                    _let_it_work(office, agents, hosts, pause * dice.uniform(0.5, 1.5), requests)
                    if agents.is_alive():
                        _strike(kind, world, hosts, slack, dice)
                        blows[kind] += 1
            for fake in (slack, feishu):
                fake.recover()
                blows.update(f"platform {kind}" for kind, _ in fake.faults.struck)
            faults = settle_and_check(
                world, office.notes, slack, feishu, lambda: [host.revive() for host in hosts]
            )
        finally:
            for host in hosts:
                host.kill()
    outcomes = Counter(status for status, _ in office.notes.told_agent.values())
    return faults, {
        "requests": dict(outcomes),
        "blows": dict(blows),
        "cards": len(slack.cards() + feishu.cards()),
    }


def _let_it_work(office, agents, hosts, seconds, requests):
    """Until the time is up, or a share of the work is done: a fast machine must get its blows too."""
    until, start = time.monotonic() + seconds, office.finished
    while agents.is_alive() and time.monotonic() < until and office.finished - start < requests / 8:
        time.sleep(0.02)
        for host in hosts:
            host.revive()


def _strike(kind, world, hosts, slack, dice):
    if kind == "redis":
        world.redis.kill()
        time.sleep(dice.random())
        world.redis.start()
    elif kind == "socket":
        slack.drop_sockets(None)
    elif kind == "part":
        dice.choice(hosts).kill_a_part(dice)
    else:
        dice.choice(hosts[:2] if kind == "bot" else hosts[2:]).kill()


def settle_and_check(world, notes, slack, feishu, meanwhile=lambda: None):
    def is_settled():
        meanwhile()
        return not any(outbox.backlog(world.desk.store, name) for name in ("slack", "feishu"))

    eventually(is_settled, timeout=900, what="the outbox to empty")
    record, audit = world.folder / "record.jsonl", [sys.executable, "-m", "handraise", "audit"]
    options = ["--config", world.config_path]
    with record.open("wb") as file:
        subprocess.run([*audit, "export", *options], stdout=file, check=True)
    faults = checker.check(notes, slack.cards() + feishu.cards(), record)
    verify = subprocess.run([*audit, "verify", *options], capture_output=True, text=True)
    return faults + ([f"chain: {verify.stdout}{verify.stderr}"] if verify.returncode else [])
