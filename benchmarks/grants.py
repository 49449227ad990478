"""How many questions are left in a scripted coding run of 200 calls, under the starter policy.

    python -m benchmarks.grants [--seconds-per-call 20]

The calls go through the hook's own reading of Claude Code's tools, to a real service on a moved clock.
The person approves everything: first with Approve, then with "Approve for 30 min" wherever it is offered.
The script is made up, not recorded: ten rounds of look, edit, test and commit, each in other files.
"""

import argparse
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

from ruamel.yaml import YAML

from handraise.agent_runtime.hooks.actions import Workplace
from handraise.agent_runtime.hooks.client import ToolCall
from handraise.agent_runtime.hooks.clients import CLIENTS, guarded
from handraise.agent_runtime.hooks.pre_tool import in_session
from handraise.bot.commands.timers import fire_deadlines
from handraise.engine.actions import grant
from tests.cli.running import handraise
from tests.commands import decide, still_commands
from tests.world import BASE, World


def one_round(n):
    source, test = f"src/part{n}.py", f"tests/test_part{n}.py"

    def edit(path):
        return "Edit", {"file_path": path, "old_string": "old", "new_string": "new"}

    def bash(command):
        return "Bash", {"command": command}

    return [
        ("TodoWrite", {"todos": []}),
        ("Glob", {"pattern": "src/*.py"}),
        ("Grep", {"pattern": f"part{n}"}),
        ("Read", {"file_path": source}),
        ("Read", {"file_path": test}),
        bash(f"grep -rn part{n} src | head -20"),
        ("WebFetch", {"url": f"https://docs.example.com/{n}", "prompt": "How?"})
        if n % 2
        else bash(f"python -c 'import src.part{n}'"),
        edit(source),
        edit(source),
        ("Write", {"file_path": f"src/helper{n}.py", "content": "pass\n"}),
        edit(test),
        bash(f"pytest -q {test}"),
        ("Read", {"file_path": source}),
        edit(source),
        bash(f"pytest -q {test}"),
        bash("ruff check ."),
        bash("pytest -q"),
        bash("git diff --stat"),
        bash(f"git commit -am 'Change part {n}'"),
        ("TodoWrite", {"todos": []}),
    ]


def play(folder, seconds, *, grants):
    project, agent = folder / "project", CLIENTS["claude"]
    calls = [call for n in range(10) for call in one_round(n)]
    for path in (project / given["file_path"] for tool, given in calls if tool == "Edit"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("old\n")
    rules = YAML(typ="safe").load(handraise("hook", "policy").out)["rules"]
    ways, asked = Counter(), Counter()
    with closing(World(folder)) as world:
        commands = still_commands(world, rules=rules, roles=BASE["roles"] | {"approvers": ["mei"]})
        for tool, given in calls:
            call = ToolCall(agent.event, "run", str(project), tool, given)
            (request,) = agent.describe(call, Workplace(str(project), None, guarded(None)))
            case, _ = commands.submit("order-bot", in_session(request, agent, call, 600))
            if case.is_open:
                asked[request.action] += 1
                is_offered = grants and grant.offer(case, commands.setup.router)
                case = decide(commands, case, grant="30m" if is_offered else None)
            assert case.status == "approved"
            ways[case.decision.via] += 1
            world.clock.offset += seconds
            fire_deadlines(commands)
    kinds = ", ".join(f"{count} {action}" for action, count in asked.most_common())
    print(
        f"{'with grants' if grants else 'no grants':<12} {len(calls)} calls: {ways['rule']} by a rule,"
        f" {ways['grant']} by a grant, {asked.total()} questions ({kinds})"
    )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seconds-per-call", type=float, default=20)
    seconds = parser.parse_args().seconds_per_call
    for grants in (False, True):
        with tempfile.TemporaryDirectory() as folder:
            play(Path(folder), seconds, grants=grants)


if __name__ == "__main__":
    main()
