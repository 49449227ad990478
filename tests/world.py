"""A whole Handraise for a test: a real Redis, the bot in threads, real RQ workers and a movable clock.

    def test_refund(world):
        world.start(connectors={"slack": fake.settings()}, rules=[...])   # any top-level config keys
        request = world.submit(action="refund", args={"amount": 5})       # the API's view, as a dict
        world.advance(minutes=15)                                         # and runs what is due
        assert world.decide(request, "mei").status_code == 200

`BASE` is the config before a test's own keys. A token is "NAME-token". `world.configure(...)` rewrites
and reloads the config; `world.commands` writes, `world.url` its address, `world.redis` the RedisServer.
A socket-mode connector's listener runs in a process of its own, as in production, on the real clock.
`world.write(...)` then `world.serve()` runs the real `handraise serve` instead of threads.
"""

import copy
import socket
import subprocess
import sys
import threading
import time
from datetime import timedelta

import httpx
from ruamel.yaml import YAML

from handraise.bot.api.app import Server
from handraise.bot.commands.handler import Commands
from handraise.bot.serve import periodic
from handraise.bot.serve.parts import run_intake, run_workers, socket_connectors
from handraise.store.delivery import outbox
from handraise.store.requests.lookup import find_case, find_timeline
from handraise.util import exact_json
from tests.fakes.waiting import eventually
from tests.redis_server import RedisServer, free_port

BASE = {
    "agents": {name: {"token": f"{name}-token"} for name in ("order-bot", "other-bot")},
    "people": {
        name: {"email": f"{name}@example.com", "token": f"{name}-token"}
        for name in ("mei", "omar", "lena", "ada", "audra", "otto")
    },
    "roles": {"finance": ["mei", "omar"], "risk": ["lena"], "admin": ["ada"], "auditor": ["audra"]},
    "rules": [{"name": "default", "steps": [{"to": ["finance"]}]}],
}


class Clock:
    """Real time, plus however far it was moved."""

    def __init__(self):
        self.offset = 0.0

    def __call__(self):
        return time.time() + self.offset


class World:
    def __init__(self, folder, *, durable=False):
        self.folder = folder
        self.python = sys.executable  # that of `serve()`
        self.redis = RedisServer(folder / "redis-server", durable=durable)
        self.clock = Clock()
        self.config_path = folder / "handraise.yaml"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.config = copy.deepcopy(BASE) | {"redis": self.redis.url, "public_url": self.url}
        self._http = httpx.Client(base_url=self.url, timeout=60, trust_env=False, verify=False)
        self._stop = threading.Event()
        self._threads, self._processes, self._server = [], [], None
        self._handlers = []

    def write(self, **keys):
        """A key set to None is left out."""
        self.config = {name: value for name, value in (self.config | keys).items() if value is not None}
        draft = self.folder / "draft.yaml"
        YAML(typ="safe").dump(exact_json.msgspec.json.decode(exact_json.encode(self.config)), draft)
        draft.replace(self.config_path)

    def attach(self):
        """A Commands on this config and store, with nothing running."""
        self.commands = Commands.open(self.config_path, clock=self.clock)
        self._handlers.append(self.commands)

    def start(self, **keys):
        self.write(**keys)
        self.attach()
        self._stop = threading.Event()
        listener = socket.create_server(("127.0.0.1", self.port), backlog=4096)
        self._server = Server(self.commands)
        self._threads = [threading.Thread(target=self._server.run, args=([listener],), daemon=True)]
        for part in (periodic.run_periodic_jobs, run_intake, run_workers):
            self._threads.append(threading.Thread(target=part, args=(self.commands, self._stop), daemon=True))
        for thread in self._threads:
            thread.start()
        for name in socket_connectors(self.commands.setup.loaded):
            command = [
                sys.executable,
                "-m",
                "handraise.bot.serve.parts",
                f"socket:{name}",
                str(self.config_path),
            ]
            self._processes.append(subprocess.Popen(command, stdin=subprocess.PIPE))
        eventually(lambda: self._server.started)
        return self

    def serve(self, *arguments, port=None, **options):
        """The real command, on the real clock. Returns its process once it is ready."""
        port = port or self.port
        command = [
            self.python,
            "-m",
            "handraise",
            "serve",
            "--config",
            str(self.config_path),
            "--port",
            str(port),
        ]
        process = subprocess.Popen([*command, *arguments], **options)
        self._processes.append(process)
        self.attach()

        def has_started():
            assert process.poll() is None, "handraise serve ended"
            return self.is_ready(port)

        eventually(has_started, timeout=90)
        return process

    def is_ready(self, port=None):
        try:
            return self._http.get(f"http://127.0.0.1:{port or self.port}/readyz").status_code == 200
        except httpx.TransportError:
            return False

    def configure(self, **keys):
        self.write(**keys)
        self.commands.current.reload()
        assert self.commands.current.error is None, self.commands.current.error

    def advance(self, **length):
        self.clock.offset += timedelta(**length).total_seconds()
        self.run_periodic_jobs()

    def run_periodic_jobs(self):
        for job, _ in periodic.PERIODIC_JOBS:
            job(self.commands)

    def settle(self):
        """Wait until no card is due."""
        owed = [outbox.owed_key(name) for name in self.commands.setup.connectors]
        eventually(
            lambda: not any(self.commands.store.redis.zcount(key, "-inf", self.clock() + 0.9) for key in owed)
        )

    def call(self, method, path, who="order-bot", body=None, **options):
        headers = {"Authorization": f"Bearer {who}-token"} if who else {}
        content = body if isinstance(body, bytes | None) else exact_json.encode(body)
        return self._http.request(
            method, path, headers=headers | options.pop("headers", {}), content=content, **options
        )

    def submit(self, agent="order-bot", **fields):
        response = self.call(
            "POST", "/v1/requests", agent, {"action": "refund", "title": "Refund order 8812?", **fields}
        )
        assert response.status_code in (200, 201), response.text
        return exact_json.loads(response.content)

    def read(self, request, who="order-bot", **query):
        response = self.call("GET", f"/v1/requests/{_id(request)}", who, params=query)
        assert response.status_code == 200, response.text
        return exact_json.loads(response.content)

    def decide(self, request, person="mei", verdict="approve", **fields):
        body = {"verdict": verdict, "revision": self.case(request).revision, **fields}
        return self.call("POST", f"/v1/requests/{_id(request)}/decision", person, body)

    def open_requests(self, count=1, agent="order-bot"):
        """Waits for that many, and returns them, oldest first."""

        def found():
            response = self.call("GET", "/v1/requests", agent, params={"status": "open", "limit": 200})
            items = exact_json.loads(response.content)["items"]
            return items[::-1] if len(items) >= count else None

        return eventually(found)

    def case(self, request):
        return find_case(self.commands.store, _id(request))

    def events(self, request, type=None):
        return [
            each for each in find_timeline(self.commands.store, _id(request)) if type in (None, each.type)
        ]

    def stop(self):
        """Stop the bot and keep its data, so that `start()` is a restart."""
        self._stop.set()
        if self._server is not None:
            self._server.should_exit = True
        for process in self._processes:
            process.terminate()
        for process in self._processes:
            process.wait(60)
        for thread in self._threads:
            thread.join(30)
        self._threads, self._processes, self._server = [], [], None

    def close(self):
        self.stop()
        self._http.close()
        # Left open, a session's sockets pass 1,024, above which python-xlib's select() fails.
        for commands in self._handlers:
            commands.current.close()
            commands.store.close()
        self.redis.kill()


def _id(request):
    """Takes an id, a view, a Ticket or a Case."""
    return request if isinstance(request, str) else request["id"] if isinstance(request, dict) else request.id
