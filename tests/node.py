"""Node, and the npm packages of tests/npm/package.json, as scripts/install-node.sh leaves them."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

TOOLS = Path(__file__).parents[1] / ".tools"
PACKAGES = TOOLS / "npm/node_modules"


def node(version=20):
    """The path of Node. The test is skipped if there is none as new."""
    path, found = _find()
    if found < version:
        pytest.skip(f"needs Node {version}: run scripts/install-node.sh")
    return path


def npm_program(name, version=20):
    """The command that runs a package's program."""
    command = [node(version), str(PACKAGES / ".bin" / name)]
    assert Path(command[1]).exists(), f"{name} is missing: run scripts/install-node.sh"
    return command


@cache
def _find():
    path = shutil.which("node", path=f"{TOOLS / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return path, int(subprocess.check_output([path, "-v"])[1:].split(b".")[0]) if path else 0
