import pytest
from ruamel.yaml import YAML

from tests.agent_runtime.hooks.clients import only_loopback, start  # noqa: F401
from tests.cli.running import handraise
from tests.world import BASE


@pytest.fixture
def policed(world):
    """A service under the starter policy."""
    rules = YAML(typ="safe").load(handraise("hook", "policy").out)["rules"]
    return world.start(rules=rules, roles=BASE["roles"] | {"approvers": ["mei"]})


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / "notes.txt").write_text("one\ntwo\nthree\n")
    (tmp_path / "outside.txt").write_text("private\n")
    return folder
