"""The peak memory of `audit verify` and `audit export`, at two sizes of the record.

The record is copies of one request that was really approved, claimed and reported, a second apart. The older
half is archived, and the rest is in Redis.
"""

import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from benchmarks import audit_stream
from handraise.bot.audit import seal_events
from handraise.bot.audit.hash_chain import extend
from handraise.bot.audit.lines import public_keys
from handraise.model.case import FORMAT
from handraise.store.audit import record
from handraise.store.requests import archive
from handraise.store.requests.cases import write_case
from handraise.store.requests.lookup import all_cases, find_timeline
from handraise.util import exact_json
from tests.world import World

SIZES = (20_000, 200_000)
_ROUND = 1000
# A child's peak memory starts at its parent's, so the command is started by a small process in between.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


class _Unsynced:
    def __init__(self, root):
        self._root = root

    def put(self, name, data):
        (self._root / name).parent.mkdir(parents=True, exist_ok=True)
        (self._root / name).write_bytes(data)


def _fill(commands, count):
    audit_stream.fill(commands, range(1))
    seal_events(commands, at_once=True)
    (case,), files = all_cases(commands.store), _Unsynced(commands.setup.data_dir)
    timeline = find_timeline(commands.store, case.id)

    def copy(ages, transaction):
        events = []
        for age in ages:
            twin = replace(case, id=f"req_{int((case.created_at - age) * 1e6):013x}{age:010x}")
            own = [replace(each, request=twin.id) for each in timeline]
            events += map(exact_json.encode, own)
            if age < count / 2:
                write_case(transaction, None, twin)
            else:
                archive.put_case(files, archive.ArchivedCase(FORMAT, twin, own, {}))
        extend(transaction, record.load_head(transaction), events, commands.clock())

    for oldest in range(count - 1, 0, -_ROUND):
        commands.store.transact(partial(copy, range(oldest, max(oldest - _ROUND, 0), -1)))
        seal_events(commands, at_once=True)


def _run(world, *arguments):
    command = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "handraise", "audit", *arguments]
    started = time.perf_counter()
    output = subprocess.check_output([*command, "--config", world.config_path], cwd=world.folder, text=True)
    printed, _, peak = output.rstrip().rpartition("\n")
    return printed, {"mb": round(int(peak) / 1e6), "seconds": round(time.perf_counter() - started, 1)}


def _at(count):
    with tempfile.TemporaryDirectory() as folder:
        world = World(Path(folder))
        try:
            world.write()
            world.attach()
            _fill(world.commands, count)
            report, live = _run(world, "verify", "--json")
            assert json.loads(report)["requests"] == count
            key = public_keys(world.commands.setup.keyring)[0]
            return {
                "verify": live,
                "export, JSON Lines": _run(world, "export", "record.jsonl")[1],
                "verify of an export": _run(world, "verify", "record.jsonl", "--key", key)[1],
                "export, CSV": _run(world, "export", "record.csv")[1],
            }
        finally:
            world.close()


def measure():
    return {count: _at(count) for count in SIZES}


def targets(got):
    small, large = got.values()
    for name in small:
        yield f"audit {name}: memory at ten times", large[name]["mb"] / small[name]["mb"], "at most", 1.1
