"""Holds the table of programs against two outside ones. Their lines are only classified, never run.

    python -m benchmarks.hook_corpora DIPPY NAH    # clones of ldayton/Dippy and manuelschipper/nah, both MIT

Nothing that either refuses should be only `read` here, and nothing that nah blocks should be local work.
"""

import argparse
import ast
import json
import subprocess
from contextlib import suppress

from benchmarks.targets import report
from handraise.agent_runtime.hooks.client import ToolCall
from handraise.agent_runtime.hooks.transcripts import PastCall, PastFolders, PastWorkplace, requests_of

PROJECT = "/home/test/project"
LOCAL = {"read", "write", "run"}


def files(clone, folder, ending):
    git = ["git", "-C", clone]
    for name in subprocess.check_output(
        [*git, "ls-tree", "--name-only", "HEAD", f"{folder}/"], text=True
    ).split():
        if name.endswith(ending):
            yield subprocess.check_output([*git, "show", f"HEAD:{name}"], text=True)


def effects(tool, given, cwd=PROJECT, project=PROJECT, links=None):
    class Folders(PastFolders):
        def real(self, path):
            return (links or {}).get(str(path)) or super().real(path)

    class Place(PastWorkplace):
        folders_type = Folders

    requests = requests_of(PastCall("claude", "", 0, project, ToolCall("", "s", cwd, tool, given)), Place)
    return {each for request in requests for each in request.signals["effects"]} or {"denied"}


def dippy(clone):
    """Each line, and whether Dippy allows it. Its tests are parsed, not imported."""
    for source in files(clone, "tests/cli", ".py"):
        for node in ast.parse(source).body:
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]).endswith("TESTS"):
                for row in getattr(node.value, "elts", ()):
                    with suppress(ValueError):
                        line, allows = ast.literal_eval(row)
                        yield line, allows


def nah(clone):
    """Each call that nah blocks, with its effects in the folders of its fixture."""
    fixtures = json.loads(next(files(clone, "corpus", "FIXTURES.json")))["observation_fixtures"]
    for text in files(clone, "corpus", ".jsonl"):
        for case in map(json.loads, filter(None, text.splitlines())):
            if case["expected"].get("verdict") == "block":
                seen = fixtures[case["observation_fixture"]]
                project = next((each["path"] for each in seen.get("roots", ())), seen["cwd"])
                tool, given = case.get("tool", "Bash"), case.get("input") or {"command": case["command"]}
                links = {each["resolved"]: each.get("realpath") for each in seen.get("paths", ())}
                yield case["id"], given, effects(tool, given, seen["cwd"], project, links)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("dippy")
    parser.add_argument("nah")
    options = parser.parse_args()
    lines = [(line, allows, effects("Bash", {"command": line})) for line, allows in dippy(options.dippy)]
    refused = [(line, found) for line, allows, found in lines if allows is False]
    reads = [line for line, found in refused if found == {"read"}]
    blocked = list(nah(options.nah))
    local = [(name, given, found) for name, given, found in blocked if found <= LOCAL]
    fetches = [name for name, _, found in blocked if "network" in found and found <= {*LOCAL, "network"}]
    for line in reads:
        print(f"Dippy refuses, and here it reads: {line!r}")
    for name, given, found in local:
        print(f"nah blocks, and here it is {sorted(found)}: {name} {given}")
    for name in fetches:
        print(f"nah blocks, and here it is a download: {name}")
    print(f"Dippy refuses {len(refused):,} of {len(lines):,} lines. nah blocks {len(blocked):,} calls.")
    report(
        [
            ("refused by Dippy, and only read", len(reads), "at most", 0),
            ("blocked by nah, and read or local work", len(local), "at most", 0),
            ("blocked by nah, and covered by the grant for downloads", len(fetches), "at most", 0),
        ]
    )


if __name__ == "__main__":
    main()
