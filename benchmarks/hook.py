"""How long a hook takes for a call that the starter policy allows, beside a Python that only imports httpx.

    python -m benchmarks.hook [--calls 40] [--python PATH]

`--python` names the interpreter of another install, such as one of handraise-client[hooks].
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time

from ruamel.yaml import YAML

from benchmarks.speed.service import serving
from benchmarks.targets import report
from tests.cli.running import handraise
from tests.world import BASE

CALLS = {
    "a read": ("Read", {"file_path": "README.md"}),
    "a shell line": ("Bash", {"command": "git status && grep -n hook README.md | head -5"}),
    "a granted build": ("Bash", {"command": "make lint 2>&1 | tail"}),
}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--calls", type=int, default=40)
    parser.add_argument("--python", default=sys.executable)
    options = parser.parse_args()
    policy = YAML(typ="safe").load(handraise("hook", "policy").out) | {
        "roles": BASE["roles"] | {"approvers": ["mei"]}
    }
    with serving(lambda _: policy) as world:
        environment = os.environ | {"HANDRAISE_URL": world.url, "HANDRAISE_TOKEN": "order-bot-token"}

        def timed(*arguments, stdin=""):
            started = time.perf_counter()
            command = [options.python, "-E", "-P", *arguments]
            said = subprocess.check_output(command, input=stdin, env=environment, text=True)
            assert not stdin or '"allow"' in said, said
            return (time.perf_counter() - started) * 1000

        call = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": os.getcwd()}
        edit = world.submit(task="claude-s", signals={"effects": ["write"]})
        answer = {"verdict": "approve", "revision": 1, "grant": "8h"}
        world.call("POST", f"/v1/requests/{edit['id']}/decision", "mei", answer).raise_for_status()
        times = {name: [] for name in ("import httpx", *CALLS)}
        for _ in range(options.calls):  # in turns, so that a busy host slows each alike
            times["import httpx"].append(timed("-c", "import httpx"))
            for name, (tool, given) in CALLS.items():
                stdin = json.dumps(call | {"tool_name": tool, "tool_input": given})
                times[name].append(timed("-m", "handraise", "hook", "claude", stdin=stdin))
    base = statistics.median(times["import httpx"])
    for name, each in times.items():
        median = statistics.median(each)
        print(
            f"{name:<13} median {median:4.0f} ms, fastest {min(each):4.0f} ms, {median / base:.2f} times it"
        )
    # The target is 50 ms, or 0.8 times that import.
    most = round(max(50, 0.8 * base), 1)
    report((f"{name}, median ms", statistics.median(times[name]), "at most", most) for name in CALLS)


if __name__ == "__main__":
    main()
