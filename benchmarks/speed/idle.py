"""The idle service's memory: what is resident in each of its processes and its Redis, added up."""

import time

import psutil

from benchmarks.speed import service
from tests.fakes.feishu import FakeFeishu
from tests.fakes.slack import FakeSlack

_SETTLE_SECONDS = 6


def _megabytes(**config):
    with service.serving(lambda world: config) as world:
        once = world.submit()
        assert world.decide(once).status_code == 200
        time.sleep(_SETTLE_SECONDS)
        unused = psutil.Process(world.redis.process.pid).memory_info().rss if "redis" in config else 0
        return round((service.usage(world)[0] - unused) / 1e6)


def measure():
    """After one request. Pages that the processes share count once in each."""
    with FakeSlack() as slack, FakeFeishu() as feishu:
        return {
            "outside Redis": _megabytes(),
            "private Redis": _megabytes(redis=None),
            "with Slack's socket": _megabytes(connectors={"slack": slack.settings("socket")}),
            "with Feishu's socket": _megabytes(connectors={"feishu": feishu.settings("socket")}),
        }


def targets(got):
    for name in got:
        yield f"the idle service, {name}: MB", got[name], "at most", 250
