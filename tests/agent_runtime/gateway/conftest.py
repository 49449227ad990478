from contextlib import closing

import pytest

from tests.agent_runtime.gateway.running import RULES
from tests.world import World


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """One for a whole file, so each test must leave no request open."""
    with closing(World(tmp_path_factory.mktemp("service"))) as world:
        yield world.start(rules=RULES)


class Ledger:
    """What the fixture server's tools have really done."""

    def __init__(self, path):
        self.path = str(path)
        self._file = path
        path.touch()

    def take(self):
        lines = self._file.read_text().splitlines()
        self._file.write_text("")
        return lines

    def has(self, line):
        return line in self._file.read_text().splitlines()


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    return Ledger(tmp_path_factory.mktemp("ledger") / "ledger")
