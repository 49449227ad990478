"""Give gelab-zero a task on a phone, and put its questions to people.

export GELAB_URL=http://127.0.0.1:8702/mcp GELAB_DEVICE=emulator-5554
python examples/adapters/gelab.py run|start|resume
"""

import os
import sys
from contextlib import suppress

from handraise import AlreadyClaimed, Client
from handraise.adapters import GelabDriver

adapter = GelabDriver(Client(), os.environ["GELAB_URL"], on_timeout="expire")
DEVICE = os.environ["GELAB_DEVICE"]
TASK = "Put a latte in the basket of the coffee app. Ask me which size."


def show(log) -> None:
    print(log["stop_reason"], log.get("summary", ""))


def main(command: str) -> None:
    if command == "run":  # blocks until a person has decided
        show(adapter.run(DEVICE, TASK))
    elif command == "start":  # asks, and exits
        run = adapter.start(DEVICE, TASK)
        if run.paused:
            print(f"Asked: {run.tickets[0].url}")
        else:
            show(run.result)
    else:  # "resume": any later process
        for run_id in adapter.ready():
            with suppress(AlreadyClaimed):  # another process was first
                run = adapter.resume(run_id)
                if not run.paused:
                    show(run.result)


if __name__ == "__main__":
    main(sys.argv[1])
