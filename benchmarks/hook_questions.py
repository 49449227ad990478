"""Questions in 100 real calls under the starter policies, on the public transcripts of entireio/cli (MIT).

    git clone https://github.com/entireio/cli && python -m benchmarks.hook_questions cli [--tuning]

The table was tuned on the sessions whose ids start with 0 to 7. The rest are reported. Nothing is run.
"""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

from ruamel.yaml import YAML

from benchmarks.targets import report
from tests.cli.running import handraise

TEAM = {
    "agents": {"laptop": {"requester": "developer"}},
    "people": {name: {} for name in ("developer", "colleague", "ada")},
    "roles": {"approvers": ["colleague"], "admin": ["ada"]},
}


def export(clone, folder, *, tuning):
    """A session is saved again at each checkpoint, so its longest copy is taken."""
    git = ["git", "-C", clone]
    names = subprocess.check_output([*git, "for-each-ref", "--format=%(refname)", "**/entire/checkpoints/v1"])
    listing = subprocess.check_output([*git, "ls-tree", "-r", names.split()[0]], text=True)
    sizes, empty = {}, 0
    for blob in re.findall(r"blob (\w+)\t.*/full\.jsonl$", listing, re.MULTILINE):
        data = subprocess.run([*git, "cat-file", "blob", blob], capture_output=True).stdout
        empty += not data  # A partial clone lacks the largest.
        session = (found := re.search(rb'"sessionId": ?"([\w-]+)"', data)) and found[1].decode()
        if session and (session[0] in "01234567") == tuning and len(data) > sizes.get(session, 0):
            sizes[session] = len(data)
            (folder / f"{session}.jsonl").write_bytes(data)
    print(f"{len(sizes)} sessions in this half. {empty} files of both halves are empty or absent.")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("clone")
    parser.add_argument("--tuning", action="store_true", help="the half that the table was tuned on")
    options, targets = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as name:
        export(options.clone, folder := Path(name), tuning=options.tuning)
        for flags, most in (([], 10), (["--abstain"], 4)):
            policy = YAML(typ="safe").load(handraise("hook", "policy", *flags).out)
            YAML().dump(TEAM | policy, folder / "handraise.yaml")
            found = handraise("hook", "replay", folder, "--config", folder / "handraise.yaml", "--json").json
            label = " ".join(["hook policy", *flags])
            print(label, {key: value for key, value in found.items() if key != "causes"})
            for cause in found["causes"][:8]:
                print(f"  {cause['count']:5} {cause['rule']}: {cause['effects']}")
            targets += [
                (f"{label}: questions in 100 calls", float(found["per_100_calls"]), "at most", most),
                (
                    f"{label}: for an admin, not about settings",
                    found["for_admins_not_about_settings"],
                    "at most",
                    0,
                ),
            ]
    report(targets)


if __name__ == "__main__":
    main()
