"""The record at two sizes: the time and memory to chain, seal, archive, verify and export it.

python -m benchmarks.audit_stream [--requests 5000]     # and a tenth of that, to compare
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from handraise.bot import desk
from handraise.bot.audit import chain_events, seal_events
from handraise.bot.audit.chain import read_head
from handraise.bot.audit.lines import public_keys
from handraise.bot.bot import Bot
from handraise.bot.retention import archive_closed
from handraise.core.commands import Answer, Decide, Report, TakeClaim
from handraise.core.request import Request
from handraise.store import keys
from tests.world import World

# A child's peak memory starts at its parent's, so the command is started by a small process in between.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def fill(bot: Bot, count: int) -> None:
    for number in range(count):
        request = Request(
            "refund",
            f"Refund order {number}?",
            args={"order": str(number), "amount": 120},
            reasoning="The parcel was lost, and the carrier has confirmed it.",
            key=f"refund-{number}",
        )
        case, _ = desk.submit(bot, "order-bot", request)
        for command in (
            Decide("mei", "api", Answer(verdict="approve", revision=1)),
            TakeClaim(),
            Report(ok=True),
        ):
            desk.apply(bot, case.id, command)


def used(bot: Bot) -> int:
    return bot.redis.info("memory")["used_memory"] - bot.redis.memory_usage("handraise:replies:order-bot", 0)


def measure(world: World, count: int) -> dict[str, str]:
    world.write()
    bot = Bot(world.config_path, clock=world.clock)
    fill(bot, 1)
    empty = used(bot)
    bot.redis.flushall()
    fill(bot, count)
    rows = {}

    def rate(name: str, work, amount) -> None:
        started = time.perf_counter()
        work()
        rows[name] = f"{amount() / (time.perf_counter() - started):,.0f}"

    def archive_all() -> None:
        while bot.redis.exists(keys.CLOSED):
            archive_closed(bot)

    rate("events chained a second", lambda: chain_events(bot), lambda: read_head(bot.redis).seq)
    rate("events sealed a second", lambda: seal_events(bot, at_once=True), lambda: read_head(bot.redis).seq)
    rows["bytes in Redis for a closed request"] = f"{(used(bot) - empty) / count:,.0f}"
    world.clock.offset += 31 * 86400
    rate("requests archived a second", archive_all, lambda: count)
    rows["keys left in Redis"] = str(bot.redis.dbsize())
    for folder in ("audit", "archive"):
        size = sum(path.stat().st_size for path in (bot.data_dir / folder).rglob("*.json*"))
        rows[f"bytes in {folder}/ for a request"] = f"{size / count:,.0f}"

    commands = {
        "verify, live": ["verify"],
        "export, JSON Lines": ["export", "record.jsonl"],
        "export, CSV": ["export", "record.csv"],
        "verify, offline": ["verify", "record.jsonl", "--key", public_keys(bot.keyring)[0]],
    }
    for name, arguments in commands.items():
        command = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "handraise", "audit", *arguments]
        started = time.perf_counter()
        peak = int(subprocess.check_output(command, cwd=world.folder))
        rows[name] = f"{time.perf_counter() - started:.1f} s, {peak / 1e6:.0f} MB"
    return {"requests": f"{count:,}", "events": f"{read_head(bot.redis).seq:,}"} | rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--requests", type=int, default=5000)
    most, columns = parser.parse_args().requests, []
    os.environ.pop("HANDRAISE_CONFIG", None)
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
