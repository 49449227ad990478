"""The real `handraise gateway` as a process, and a client that writes its own messages."""

import itertools
import json
import os
import queue
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.fakes.waiting import eventually
from tests.redis_server import free_port

_POOL = ThreadPoolExecutor()
GATEWAY = [sys.executable, "-m", "handraise", "gateway"]
FIXTURE = [sys.executable, str(Path(__file__).with_name("server.py"))]
ECHO = [sys.executable, "-S", str(Path(__file__).with_name("echo.py"))]
MODERN = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
}
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
RULES = [
    {"name": "free", "when": 'action.startsWith("mcp.free.")', "autonomy": "allow"},
    {
        "name": "harmless",
        "when": 'action.endsWith(".change_refund") || signals.readOnlyHint',
        "autonomy": "allow",
    },
    {"name": "no-moving", "when": 'action == "mcp.files.move_file"', "autonomy": "deny"},
    {"name": "the-rest", "steps": [{"to": ["mei"]}]},
]


def environment(world, **more):
    return os.environ | {"HANDRAISE_URL": world.url, "HANDRAISE_TOKEN": "order-bot-token"} | more


def text(response):
    return "\n".join(each["text"] for each in response["result"]["content"])


def received(response):
    """The arguments that reached echo.py."""
    return json.loads(response["result"]["content"][0]["text"])["arguments"]


def outcome(world, request):
    """Waits until the call has been reported, and gives (ok, detail)."""
    eventually(lambda: world.read(request)["claims"].get("act", {}).get("ok") is not None)
    claim = world.read(request)["claims"]["act"]
    return claim["ok"], claim["detail"]


def newest(world):
    return world.call("GET", "/v1/requests", params={"limit": 1}).json()["items"][0]


@contextmanager
def on_port(command_for, env, port=None):
    """Runs a server until the block ends, and gives its URL."""
    port = port or free_port()

    def is_up():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command_for(port), env=env) as process:
        try:
            eventually(is_up, 90)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            process.terminate()


def fixture_on_http(port=None, **env):
    return on_port(lambda port: [*FIXTURE, str(port)], os.environ | env, port)


def listening(world, name, *arguments, **env):
    env = environment(world, HANDRAISE_TOKEN="", **env)
    return on_port(lambda port: [*GATEWAY, name, "--listen", f"127.0.0.1:{port}", *arguments], env)


@contextmanager
def serving(world, folder, entries, **env):
    """One gateway for all these entries. Gives a function from a server's name to a client of it."""
    (config := folder / "servers.json").write_text(json.dumps({"mcpServers": entries}))
    with (
        listening(world, f"--config={config}", **env) as url,
        httpx.Client(trust_env=False, timeout=90) as http,
    ):
        yield lambda name, token="order-bot-token": Remote(http, url.replace("/mcp", f"/{name}/mcp"), token)


def entry(command, **more):
    return {"command": command[0], "args": command[1:], **more}


class Remote:
    """A client on HTTP, in the legacy era."""

    def __init__(self, http, url, token):
        self.http, self.url, self.headers = http, url, {"Authorization": f"Bearer {token}"}
        self.hello = self._post(id=0, method="initialize", params=HELLO)
        if session := self.hello.headers.get("mcp-session-id"):
            self.headers["Mcp-Session-Id"] = session
            self._post(method="notifications/initialized")

    def _post(self, **message):
        return self.http.post(self.url, json={"jsonrpc": "2.0", **message}, headers=self.headers)

    def ask(self, method, **params):
        lines = self._post(id=1, method=method, params=params).content.strip().split(b"\n")
        return json.loads(lines[-1].removeprefix(b"data: "))

    def call(self, name, arguments=None):
        return self.ask("tools/call", name=name, arguments=arguments or {})

    def start(self, name, arguments=None):
        return _POOL.submit(self.call, name, arguments)


class Wire:
    """A client on stdio. `meta` is None in the legacy era."""

    def __init__(self, command, env, meta=None, cwd=None):
        self.process = subprocess.Popen(
            command, env=env, cwd=cwd, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.heard, self._meta, self._ids, self._lines = [], meta, itertools.count(1), queue.Queue()
        threading.Thread(target=lambda: [*map(self._lines.put, self.process.stdout)], daemon=True).start()
        if meta is None:
            self.reply(self.send("initialize", **HELLO))
            self.notify("notifications/initialized")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.stdin.close()
        self.process.wait(60)

    def write(self, message):
        self.process.stdin.write(
            (message if isinstance(message, bytes) else json.dumps(message).encode()) + b"\n"
        )
        self.process.stdin.flush()

    def notify(self, method, **params):
        self.write({"jsonrpc": "2.0", "method": method, "params": params})

    def send(self, method, **params):
        number = f"id-{next(self._ids)}"
        params["_meta"] = (self._meta or {}) | params.get("_meta", {})
        self.write({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
        return number

    def start(self, name, arguments=None, **params):
        return self.send("tools/call", name=name, arguments=arguments or {}, **params)

    def call(self, name, arguments=None, **params):
        return self.reply(self.start(name, arguments, **params))

    def reply(self, number):
        while not (
            found := [each for each in self.heard if each.get("id", "") == number and "method" not in each]
        ):
            self.heard.append(json.loads(self._lines.get(timeout=90)))
        self.heard.remove(found[0])
        return found[0]
