"""The memory that one async agent needs for each blocked call.

    python -m benchmarks.blocked_calls [--calls 10000] [--transport redis]

The agent is a process of its own, and the figure is the growth of its resident memory. Some of the calls are
then decided, to show that they were really waiting.
"""

import argparse
import asyncio
import resource
import subprocess
import sys
import time

import psutil

from benchmarks.targets import report

DECIDED = 100


async def be_the_agent(url, count):
    from handraise import AsyncClient

    client = AsyncClient(url, "order-bot-token", agent="order-bot")
    await client.unclaimed()
    print("ready", flush=True)
    await asyncio.to_thread(sys.stdin.readline)

    async def refund(order):
        args = {"order": str(order), "amount": 1200}
        decision = await client.approve("refund", f"Refund order {order}?", args=args, timeout=3600)
        print(decision.status, flush=True)

    await asyncio.gather(*map(refund, range(count)))


def measure(world, transport, count):
    from tests.fakes.waiting import eventually

    url = world.url if transport == "http" else world.redis.url
    command = [sys.executable, "-m", "benchmarks.blocked_calls", "--agent-of", url, "--calls", str(count)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as agent:
        try:
            agent.stdout.readline()
            process, started = psutil.Process(agent.pid), time.monotonic()
            before = process.memory_info().rss
            print(file=agent.stdin, flush=True)
            eventually(
                lambda: world.commands.store.redis.zcard("handraise:index:open") == count,
                timeout=count / 5 + 60,
            )
            seconds = time.monotonic() - started
            time.sleep(3)  # the last replies, and their long polls
            each = (process.memory_info().rss - before) / count / 1000
            sockets = len(process.net_connections())
            decided = world.commands.store.redis.zrandmember("handraise:index:open", DECIDED)
            for request_id in decided:
                world.decide(request_id).raise_for_status()
            woken = sum(agent.stdout.readline() == "approved\n" for _ in decided)
        finally:
            agent.kill()
    print(
        f"{transport}: {count} calls blocked after {seconds:.0f} s, {each:.1f} KB each,"
        f" on {sockets} connections; {woken} of {len(decided)} decided calls returned"
    )
    return [("KB each", each, "at most", 50), ("not woken", len(decided) - woken, "at most", 0)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--calls", type=int, default=10_000)
    parser.add_argument("--transport", choices=["http", "redis"], default="http")
    parser.add_argument("--agent-of", help=argparse.SUPPRESS)
    options = parser.parse_args()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65536) if most > 0 else 24576, most))
    if options.agent_of:
        asyncio.run(be_the_agent(options.agent_of, options.calls))
        return
    # Not at the top, so that the agent's process does not load the service.
    from benchmarks.speed.service import serving

    with serving() as world:
        targets = measure(world, options.transport, options.calls)
    report(targets)


if __name__ == "__main__":
    main()
