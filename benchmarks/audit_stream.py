"""The record at two sizes: the time to chain, seal and archive it, and the room that it takes.

python -m benchmarks.audit_stream [--requests 5000]     # and a tenth of that, to compare
"""

import argparse
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

from handraise.bot.audit import chain_events, seal_events
from handraise.bot.audit.retention import archive_closed
from handraise.bot.commands.handler import Commands
from handraise.model import streams
from handraise.model.commands import Answer, Decide, Report, TakeClaim
from handraise.model.request import Request
from handraise.store.audit.record import read_head
from handraise.store.redis import keys
from tests.commands import actor
from tests.world import World

_ROUND = 1000


def fill(commands: Commands, numbers: range) -> None:
    for number in numbers:
        request = Request(
            "refund",
            f"Refund order {number}?",
            args={"order": str(number), "amount": 120},
            reasoning="The parcel was lost, and the carrier has confirmed it.",
            key=f"refund-{number}",
        )
        case, _ = commands.submit("order-bot", request)
        for command in (
            Decide(actor("mei"), Answer(verdict="approve", revision=1), saw_whole=True),
            TakeClaim(),
            Report(ok=True),
        ):
            commands.apply(case.id, command)


def used(commands: Commands) -> int:
    """Without the agent's replies, whose length is capped."""
    replies = commands.store.redis.memory_usage(streams.replies("order-bot"), 0) or 0
    return commands.store.redis.info("memory")["used_memory"] - replies


def measure(world: World, count: int) -> dict[str, str]:
    world.write()
    commands, seconds = Commands.open(world.config_path, clock=world.clock), Counter()

    def timed(name: str, work) -> None:
        started = time.perf_counter()
        work(commands)
        seconds[name] += time.perf_counter() - started

    empty = used(commands)
    for first in range(0, count, _ROUND):
        fill(commands, range(first, min(first + _ROUND, count)))
        timed("chain", lambda commands: chain_events(commands.store, commands.clock()))
        timed("seal", partial(seal_events, at_once=True))
    held, events = used(commands) - empty, read_head(commands.store).seq
    world.clock.offset += 31 * 86400
    while commands.store.redis.exists(keys.CLOSED):
        timed("archive", lambda commands: archive_closed(commands.store, commands.setup, commands.clock()))
    rows = {
        "requests": f"{count:,}",
        "events": f"{events:,}",
        "events chained a second": f"{events / seconds['chain']:,.0f}",
        "events sealed a second": f"{events / seconds['seal']:,.0f}",
        "requests archived a second": f"{count / seconds['archive']:,.0f}",
        "bytes in Redis for a closed request": f"{held / count:,.0f}",
    }
    space = commands.store.redis.info("keyspace")["db0"]
    rows["keys left in Redis for good"] = str(space["keys"] - space["expires"])
    rows["keys left until they expire"] = f"{space['expires']:,}"
    for folder in ("audit", "archive"):
        size = sum(path.stat().st_size for path in (commands.setup.data_dir / folder).rglob("*.json*"))
        rows[f"bytes in {folder}/ for a request"] = f"{size / count:,.0f}"
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--requests", type=int, default=5000)
    most, columns = parser.parse_args().requests, []
    for count in (max(most // 10, 1), most):
        with tempfile.TemporaryDirectory() as folder:
            world = World(Path(folder))
            try:
                columns.append(measure(world, count))
            finally:
                world.close()
    for name in columns[0]:
        print(f"{name:<38}", *(f"{column[name]:>18}" for column in columns))


if __name__ == "__main__":
    main()
