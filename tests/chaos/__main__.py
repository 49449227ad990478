"""The long chaos run: python -m tests.chaos [--requests 50000] [--seed 1]"""

import argparse
import json
import logging
import os
import shutil
import signal
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.chaos.orders import draw
from tests.chaos.run import LONG, run
from tests.world import World

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--requests", type=int, default=50_000)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--seconds", type=float, default=LONG.seconds, help="how long a fault lasts, on average")
parser.add_argument("--server", help="a program to run as Redis, such as valkey-9")
options = parser.parse_args()

folder, started = Path(tempfile.mkdtemp(prefix="handraise-chaos-")), time.monotonic()
print(f"The logs and the record are in {folder}, which is kept if the run fails.", flush=True)
if options.server:
    (programs := folder / "bin").mkdir()
    (programs / "redis-server").symlink_to(shutil.which(options.server) or sys.exit("It is not on PATH."))
    os.environ["PATH"] = f"{programs}{os.pathsep}{os.environ['PATH']}"
signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that no paused process is left
logging.basicConfig(filename=folder / "agents.log")
world, plan = World(folder, durable=True), LONG._replace(seconds=options.seconds)
try:
    orders = draw(options.seed, options.requests)
    findings, counts = run(world, orders, options.seed, plan, partial(print, flush=True))
finally:
    world.close()
print(json.dumps(counts | {"seconds": round(time.monotonic() - started)}, indent=2))
if findings:
    sys.exit("\n".join([*findings[:50], f"{len(findings)} findings."]))
shutil.rmtree(folder)
print("No promise was broken.")
