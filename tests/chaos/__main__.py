"""The long chaos run: python -m tests.chaos [--requests 5000] [--seed 1]"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

from tests.chaos.run import run
from tests.world import World

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--requests", type=int, default=5000)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--pause", type=float, default=6, help="seconds between blows, on average")
options = parser.parse_args()

folder, started = Path(tempfile.mkdtemp(prefix="handraise-chaos-")), time.monotonic()
print(f"The logs and the record are kept in {folder}", flush=True)
world = World(folder, durable=True)
try:
    faults, counts = run(world, options.requests, options.seed, options.pause)
finally:
    world.close()
print(json.dumps(counts | {"seconds": round(time.monotonic() - started)}, indent=2))
print("\n".join(faults[:50]) or "No promise was broken.")
sys.exit(bool(faults))
