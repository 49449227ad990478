import json

import pytest
from ruamel.yaml import YAML

from handraise.agent_runtime.hooks.clients import CLIENTS
from tests.agent_runtime.hooks.clients import only_loopback, start  # noqa: F401
from tests.agents import Agents
from tests.cli.running import handraise
from tests.world import BASE


def starter_rules(*options):
    return YAML(typ="safe").load(handraise("hook", "policy", *options).out)["rules"]


@pytest.fixture
def policed(world):
    """A service under the starter policy."""
    return world.start(rules=starter_rules(), roles=BASE["roles"] | {"approvers": ["mei"]})


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / "notes.txt").write_text("one\ntwo\nthree\n")
    (tmp_path / "outside.txt").write_text("private\n")
    return folder


@pytest.fixture
def hook(policed, project, tmp_path):
    agents = Agents(policed, "http")

    def run(client, tool, given, *options, raw=None, fields=(), **variables):
        call = {"hook_event_name": CLIENTS[client].event, "session_id": "s1", "cwd": str(project)}
        call |= dict(fields)
        (given_file := tmp_path / f"stdin{len(agents._processes)}").write_text(
            raw if raw is not None else json.dumps(call | {"tool_name": tool, "tool_input": given})
        )
        with open(given_file) as stdin:
            return agents.python(
                "-m", "handraise", "hook", client, *options, stdin=stdin, cwd=project, env=variables
            )

    run.agents = agents
    yield run
    agents.close()
