"""What the MCP gateway adds to a call that a rule allows: python -m benchmarks.gateway [ROUNDS]

The same call goes to the real filesystem server, in turns straight, through a gateway on stdio, through one
that listens with ten such servers behind it, and under the SDK's own gate, which shows how much of the cost
is asking, claiming and reporting. Each of the ten has a session, and the calls go round them.

The service is the real `handraise serve`, on a Redis that fsyncs every write. There is no pause between
calls, so each also competes with the report of the one before.
"""

import itertools
import os
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.speed import service
from benchmarks.targets import report
from handraise import Client
from tests.agent_runtime.gateway.running import GATEWAY, Wire, entry, environment, serving
from tests.node import npm_program

CALLS, SERVERS, TARGET_MS = 60, 10, 15
RULES = [{"name": "free", "when": 'action.startsWith("mcp.free")', "autonomy": "allow"}]


def main(rounds=5):
    with ExitStack() as stack:
        enter = stack.enter_context
        folder = enter(tempfile.TemporaryDirectory())
        world = enter(service.serving(lambda world: {"rules": RULES}))
        server = [*npm_program("mcp-server-filesystem"), folder]
        entries = {f"free{number}": entry(server) for number in range(SERVERS)}
        clients = itertools.cycle(list(map(enter(serving(world, Path(folder), entries)), entries)))
        ways = {
            "direct": enter(Wire(server, environment(world))).call,
            "gateway, stdio": enter(Wire([*GATEWAY, "free", "--", *server], environment(world))).call,
            "gateway, --listen, ten servers": lambda name, arguments: next(clients).call(name, arguments),
        }
        sdk = enter(Client(world.url, "order-bot-token"))
        ways["the SDK, with @gate"] = sdk.gate("mcp.free.list_directory", signals={"readOnlyHint": True})(
            lambda name, arguments: ways["direct"](name, arguments)
        )
        took = {name: [] for name in ways}
        for _ in range(rounds):
            for name, call in ways.items():
                for _ in range(CALLS):
                    started = time.perf_counter()
                    assert not call("list_directory", {"path": folder})["result"].get("isError")
                    took[name].append((time.perf_counter() - started) * 1000)
    print(f"Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores.")
    more = {}
    for name, times in took.items():
        median, p99 = statistics.median(times), statistics.quantiles(times, n=100)[98]
        more[name] = median - statistics.median(took["direct"])
        print(f"{name}: p50 {median:.1f} ms, p99 {p99:.1f} ms; {more[name]:.1f} ms more at p50")
    report(
        (f"{name}, ms more at p50", more[name], "at most", TARGET_MS) for name in more if "gateway" in name
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
