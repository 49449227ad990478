"""One request through each way in, at a usual size and at ten times that: python -m benchmarks.interfaces

The usual request has 10 arguments of a sentence each, and the usual shell line 3 commands. An agent's call is
one that a rule allows. The target is that ten times the input takes at most ten times as long.
"""

import asyncio
import itertools
import json
import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack

from benchmarks.speed import service
from benchmarks.targets import report
from handraise import AsyncClient, Client, Request
from handraise.agent_runtime.hooks.clients import CLIENTS
from tests.agent_runtime.gateway.running import GATEWAY, Wire, environment
from tests.bot.web.browsing import Visitor
from tests.fakes.slack import FakeSlack
from tests.node import node, npm_program
from tests.world import BASE

SIZES, CALLS, STARTS = (1, 10), 30, 7
SHELL_TOOLS = {"gemini": "run_shell_command", "qwen": "run_shell_command", "opencode": "bash"}
TYPESCRIPT = """
import { createInterface } from "node:readline";
import { Client } from "./dist/index.js";
const client = new Client();
for await (const line of createInterface({ input: process.stdin }))
  console.log((await client.approve("free", "Free?", { args: JSON.parse(line) })).ok);
"""
_numbers = itertools.count()


def arguments(size):
    """New each time, so that no cache serves them."""
    return {
        f"line_{n}": f"Order {next(_numbers)} was damaged in transit, and goes back to the depot"
        for n in range(10 * size)
    }


def config(slack, world):
    slack.events_url, slack.rate_limits = f"{world.url}/slack/events", False
    slack.add_user("U_MEI")
    channels = [f"C0{number:03}" for number in range(len(SIZES) * STARTS)]
    for channel in channels:
        slack.add_group(channel, ["U_MEI"])
    rules = [
        {"name": each, "when": f'action == "{each}"', "steps": [{"to": ["mei"], "via": [f"slack:{each}"]}]}
        for each in channels
    ]
    rules += [{"name": "ask", "when": 'action == "refund"', "steps": [{"to": ["mei"]}]}]
    return {
        "connectors": {"slack": slack.settings("http")},
        "people": BASE["people"] | {"mei": {"token": "mei-token", "slack": "U_MEI"}},
        "rules": [*rules, {"name": "free", "autonomy": "allow"}],
    }


def ways(world, slack, enter):
    """By name: how often to try, and a function of the size that gives the work to time."""
    env = os.environ | {"HANDRAISE_URL": world.url, "HANDRAISE_TOKEN": "order-bot-token"}
    sdk, loop = enter(Client(world.url, "order-bot-token")), enter(asyncio.Runner())
    async_sdk = AsyncClient(world.url, "order-bot-token")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": env}
    package = service.ROOT / "clients/typescript"
    subprocess.run([node(), "node_modules/typescript/bin/tsc"], cwd=package, check=True)
    script = enter(subprocess.Popen([node(), "--input-type=module", "-e", TYPESCRIPT], cwd=package, **pipes))
    server = npm_program("mcp-server-everything")
    gateway = enter(Wire([*GATEWAY, "all", "--", *server, "stdio"], environment(world)))
    world.attach()
    mei, channels = Visitor(world, "mei"), (f"C0{number:03}" for number in itertools.count())

    def typescript(args):
        print(json.dumps(args), file=script.stdin, flush=True)
        return "true" in script.stdout.readline()

    def command(*words, stdin=""):
        run = [sys.executable, "-E", "-P", "-m", "handraise", *words]
        return lambda: (
            "deny"
            not in subprocess.check_output(run, input=stdin, env=env, text=True, stderr=subprocess.STDOUT)
        )

    def hook(name, size):
        line = " && ".join(f"grep -n word{next(_numbers)} README.md" for _ in range(3 * size))
        call = {"hook_event_name": CLIENTS[name].event, "session_id": "s", "cwd": os.getcwd()}
        call |= {"tool_name": SHELL_TOOLS.get(name, "Bash"), "tool_input": {"command": line}}
        return command("hook", name, stdin=json.dumps(call))

    def page(size):
        request = world.submit(args=arguments(size))
        return lambda: mei.get(f"/requests/{request['id']}").status_code == 200

    def press(size):
        request = world.submit(args=arguments(size))
        fields = {"csrf": mei.csrf, "verdict": "yes", "revision": 1}
        return lambda: mei.post(f"/requests/{request['id']}", data=fields).status_code == 303

    def click(size):
        world.submit(action=(channel := next(channels)), title="Card?", args=arguments(size))
        card = slack.expect_card(channel, "Card?")
        return lambda: card.click("U_MEI", "Reject") or True

    def plan(size):
        items = [Request("free", "Free?", args={"order": next(_numbers)}) for _ in range(10 * size)]
        return lambda: all(sdk.plan("A plan", items).wait())

    def receipt(size):
        decision = sdk.approve("free", "Free?", args=(args := arguments(size)))
        return lambda: payments.redeem(decision.receipt, "free", args)

    def with_arguments(call):
        return lambda size: lambda args=arguments(size): call(args)  # noqa: B008

    def ask(size):
        pairs = (f"--arg={name}={value}" for name, value in arguments(size).items())
        return command("ask", "free", "Free?", *pairs)

    payments = enter(Client(world.url, "payments-token"))
    return {
        "Python SDK": (CALLS, with_arguments(lambda args: sdk.approve("free", "Free?", args=args))),
        "async SDK": (
            CALLS,
            with_arguments(lambda args: loop.run(async_sdk.approve("free", "Free?", args=args))),
        ),
        "TypeScript SDK": (CALLS, with_arguments(typescript)),
        "a plan of 10 or 100": (STARTS, plan),
        "redeeming a receipt": (CALLS, receipt),
        "gateway": (
            CALLS,
            with_arguments(lambda args: "Echo" in str(gateway.call("echo", {"message": str(args)}))),
        ),
        "handraise ask": (STARTS, ask),
        **{f"hook {name}": (STARTS, lambda size, name=name: hook(name, size)) for name in CLIENTS},
        "a request's page": (CALLS, page),
        "Approve on the page": (CALLS, press),
        "a click in Slack": (STARTS, click),
    }


def main():
    services = {"services": {"payments": {"token": "payments-token", "actions": ["free"]}}}
    with ExitStack() as stack:
        slack = stack.enter_context(FakeSlack())
        world = stack.enter_context(service.serving(lambda world: config(slack, world) | services))
        targets = []
        for name, (count, prepare) in ways(world, slack, stack.enter_context).items():
            took = {size: [] for size in SIZES}
            for size in SIZES * count:
                work, started = prepare(size), time.perf_counter()
                assert work(), name
                took[size].append(1000 * (time.perf_counter() - started))
            usual, large = map(statistics.median, took.values())
            print(f"| {name} | {usual:.1f} ms | {large:.1f} ms |", flush=True)
            targets.append((f"{name}: ten times the input", large / usual, "at most", 10))
    report(targets)


if __name__ == "__main__":
    main()
