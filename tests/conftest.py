import os

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.redis_server")
from tests.world import World  # noqa: E402

pytest_plugins = ["tests.agents", "tests.commands", "tests.display", "tests.office", "tests.redis_server"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Nothing in a test may reach beyond loopback, or pick up a developer's own settings.
_OURS = ("HANDRAISE_", "SLACK_", "FEISHU_", "DINGTALK_", "TEAMS_", "TELEGRAM_", "OTEL_", "TRACEPARENT")
_OURS += ("PYTEST_ADDOPTS",)  # read by now, and not meant for a pytest that a test starts
for name in list(os.environ):
    if name.lower().endswith("_proxy") or name.startswith(_OURS):
        del os.environ[name]
os.environ["HANDRAISE_ENROLLMENT"] = os.path.join(os.devnull, "none")


@pytest.fixture
def world(tmp_path):
    """Not started yet: call `world.start(...)`. See tests/world.py."""
    made = World(tmp_path)
    made.config["redis_accept_loss"] = ["restart"]
    yield made
    made.close()


@pytest.fixture
def durable_world(tmp_path):
    """A world whose Redis survives being killed."""
    made = World(tmp_path, durable=True)
    yield made
    made.close()
