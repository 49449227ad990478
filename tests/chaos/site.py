"""Two bots, two workers and their Redis. Every process and file here is the run's own."""

import hashlib
import math
import os
import struct
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.chaos import policy
from tests.fakes.waiting import eventually
from tests.redis_server import free_port
from tests.servers import Replicated


def family(process):
    """A process that the run started, and all that it started in turn."""
    with suppress(psutil.Error):
        if process.returncode is None:
            return [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
    return []


def to_each(processes, method, *arguments):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            getattr(process, method)(*arguments)


class Host:
    """One `handraise serve`."""

    def __init__(self, world, parts, port, env):
        self._command = [sys.executable, "-m", "handraise", "serve", "--config", world.config_path]
        self._command += ["--only", parts, "--port", str(port)]
        self._log, self._env, self.process = world.folder / "serve.log", env, None

    def kill(self):
        if self.process is not None:
            to_each(family(self.process), "kill")
            self.process.wait()

    def revive(self):
        """As systemd would: `serve` gives up if Redis is away when it starts."""
        if self.process is None or self.process.poll() is not None:
            with self._log.open("a") as log:
                self.process = subprocess.Popen(self._command, stdout=log, stderr=log, env=self._env)


class Configs:
    """Writes the config, and remembers for the checker who was in finance under each."""

    def __init__(self, world):
        self.finance = {}  # by the file's digest
        self.temp_was_out = []  # [from, until], on the monotonic clock
        self.clerk_was_out = []
        self._world = world
        self.write_file("team.yaml", policy.TEAM_RULES)
        self.write_file("people.csv", policy.people_file(with_temp=True))

    def write_file(self, name, text):
        (draft := self._world.folder / "draft").write_text(text)
        draft.replace(self._world.folder / name)

    def move_the_clerk(self):
        returns = bool(self.clerk_was_out) and self.clerk_was_out[-1][1] == math.inf
        if returns:
            self.clerk_was_out[-1][1] = time.monotonic()
        else:
            self.clerk_was_out.append([time.monotonic(), math.inf])
        self.write_file("people.csv", policy.people_file(with_temp=returns))

    @property
    def has_temp(self):
        return policy.TEMP in self._world.config["roles"]["finance"]

    def write(self, **keys):
        now, was_out = time.monotonic(), self.temp_was_out and self.temp_was_out[-1][1] == math.inf
        self._world.write(**keys)
        digest = hashlib.sha256(self._world.config_path.read_bytes() + policy.TEAM_RULES.encode()).hexdigest()
        self.finance[digest] = self._world.config["roles"]["finance"]
        if was_out and self.has_temp:
            self.temp_was_out[-1][1] = now
        elif not was_out and not self.has_temp:
            self.temp_was_out.append([now, math.inf])


class Site:
    def __init__(self, world, fakes):
        self.world, self.slack, self.configs, self.sentinel = world, fakes["slack"], Configs(world), None
        self._clock, self._ports = world.folder / "clock", [world.port, free_port()]
        self._clock.write_bytes(bytes(8))
        path = [str(Path(__file__).with_name("clock")), *filter(None, [os.environ.get("PYTHONPATH")])]
        env = os.environ | {"PYTHONPATH": os.pathsep.join(path), "CHAOS_CLOCK": str(self._clock)}
        self.bots = [Host(world, "api,timers", port, env) for port in self._ports]
        self.workers = [Host(world, parts, 0, env) for parts in ("workers", "workers,sockets")]
        self.hosts = self.bots + self.workers
        self.api_urls = [f"http://127.0.0.1:{port}" for port in self._ports]
        for name, fake in fakes.items():
            fake.events_url = f"{world.url}/{name}/events"
        self.configs.write(**policy.config(fakes, "socket"))

    @property
    def redis_url(self):
        return self.world.config["redis"]

    def start(self, *, with_sentinel):
        """On the data that is there."""
        self.stop()
        if with_sentinel:
            self.sentinel = Replicated(self.world.folder, self.world.redis, durable=True)
            self.sentinel.wait()
        self.configs.write(redis=(self.sentinel or self.world.redis).url)
        self.wait_for(lambda: all(map(self.world.is_ready, self._ports)), "the services to start")
        self.world.attach()
        self.wait_for(
            lambda: self.world.commands.setup.router.people(["clerks"], time.time()), "the people file"
        )

    def stop(self):
        for host in self.hosts:
            host.kill()
        if self.sentinel is not None:
            self.sentinel.follow()
            self.world.redis = self.sentinel.master
            self.sentinel.close()
            self.sentinel = None

    def set_clock(self, offset):
        with self._clock.open("r+b") as file:
            file.write(struct.pack("d", offset))

    def wait_for(self, condition, what, seconds=200):
        def tend_and_look():
            for host in self.hosts:
                host.revive()
            time.sleep(0.03)
            return condition()

        eventually(tend_and_look, seconds, what)

    def sleep(self, seconds):
        until = time.monotonic() + seconds
        self.wait_for(lambda: time.monotonic() > until, "time to pass")
