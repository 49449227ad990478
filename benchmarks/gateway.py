"""What the MCP gateway adds to a call that a rule allows: python -m benchmarks.gateway

The same call goes to the real filesystem server, in turns straight, through the gateway, and under
the SDK's own gate, which shows how much of the cost is asking, claiming and reporting.

The service is the real `handraise serve`, on a Redis that fsyncs every write. There is no pause between
calls, so each also competes with the report of the one before.
"""

import json
import os
import statistics
import tempfile
import time
from contextlib import ExitStack

import httpx

from benchmarks.speed.service import serving
from handraise import Client
from tests.agent_runtime.gateway.running import GATEWAY, HELLO, RULES, Wire, environment, listening
from tests.node import npm_program

ROUNDS, CALLS, TARGET_MS = 5, 60, 15


def over_http(http, url):
    def post(method, **params):
        return http.post(url, json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params})

    def call(name, arguments):
        return json.loads(post("tools/call", name=name, arguments=arguments).text.partition("data: ")[2])

    http.headers["Authorization"] = "Bearer order-bot-token"
    http.headers["Mcp-Session-Id"] = post("initialize", **HELLO).headers["mcp-session-id"]
    return call


def main():
    with ExitStack() as stack:
        enter = stack.enter_context
        folder, world = enter(tempfile.TemporaryDirectory()), enter(serving(lambda world: {"rules": RULES}))
        server = [*npm_program("mcp-server-filesystem"), folder]
        ways = {
            "direct": enter(Wire(server, environment(world))).call,
            "gateway, stdio": enter(Wire([*GATEWAY, "free", "--", *server], environment(world))).call,
            "gateway, --listen": over_http(
                enter(httpx.Client(trust_env=False)), enter(listening(world, "free", "--", *server))
            ),
        }
        sdk = enter(Client(world.url, "order-bot-token"))
        ways["the SDK, with @gate"] = sdk.gate("mcp.free.list_directory", signals={"readOnlyHint": True})(
            lambda name, arguments: ways["direct"](name, arguments)
        )
        took = {name: [] for name in ways}
        for _ in range(ROUNDS):
            for name, call in ways.items():
                for _ in range(CALLS):
                    started = time.perf_counter()
                    assert not call("list_directory", {"path": folder})["result"].get("isError")
                    took[name].append((time.perf_counter() - started) * 1000)
    print(f"Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores. Target: {TARGET_MS} ms more.")
    for name, times in took.items():
        median, p99 = statistics.median(times), statistics.quantiles(times, n=100)[98]
        more = median - statistics.median(took["direct"])
        print(f"{name}: p50 {median:.1f} ms, p99 {p99:.1f} ms; {more:.1f} ms more at p50")


if __name__ == "__main__":
    main()
