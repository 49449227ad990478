"""python -m tests.fuzz [TARGET...] [--seconds 60]: fuzzes each parser in turn with atheris.

What it has learned is kept in .fuzz/TARGET/corpus. An input that fails is saved beside that folder, and
`--replay FILE` runs it again.
"""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.fuzz.targets import TARGETS

FOLDER = Path(__file__).parents[2] / ".fuzz"
CAPS = ["-timeout=10", "-rss_limit_mb=1024", "-max_len=2048"]  # for one input


def passes(name, seconds):
    folder, target = FOLDER / name, TARGETS[name]
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.seeds):
        (folder / "corpus" / f"seed-{number}").write_text(seed)
    words = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in target.words)
    (folder / "words").write_text("".join(f'"{word}"\n' for word in words))
    flags = [f"-max_total_time={seconds}", f"-artifact_prefix={folder}/", f"-dict={folder}/words", *CAPS]
    command = [sys.executable, "-m", "tests.fuzz.engine", name, folder / "corpus", *flags]
    run = subprocess.run(
        [*command, "-print_final_stats=1"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    )
    count = re.search(r"number_of_executed_units: (\d+)", run.stdout)
    passed = bool(count) and run.returncode == 0
    print(
        f"{name}: {int(count[1]) if count else 0:,} inputs, {'no finding' if passed else 'FAILED'}",
        flush=True,
    )
    if not passed:
        print(re.sub(r"(?m)^(#\d|INFO:|0x|stat::).*\n", "", run.stdout)[-3000:], flush=True)
    return passed


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--replay", type=Path, metavar="FILE")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"unknown target: {', '.join(unknown)}")
    if options.seconds < 1:
        parser.error("--seconds must be 1 or more")  # libFuzzer takes 0 for no limit
    os.nice(10)
    if options.replay:
        TARGETS[options.replay.parent.name].check(options.replay.read_bytes())
    else:
        results = [passes(name, options.seconds) for name in options.targets or TARGETS]
        sys.exit(not all(results))


main()
