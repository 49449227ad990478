"""The connector pages' examples, run as they are printed."""

import re
import tomllib
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from handraise.bot.config.reader import load_config
from tests.fakes.pagerduty import FakePagerDuty
from tests.fakes.teams import FakeTeams
from tests.fakes.telegram import FakeTelegram
from tests.fakes.waiting import eventually
from tests.fakes.webhook import FakeReceiver

DOCS = Path(__file__).parents[2] / "docs"


def example(page, language):
    return re.search(
        rf"```{language}\n(.*?)```", next(DOCS.glob(f"*/{page}")).read_text(encoding="utf-8"), re.DOTALL
    )[1]


def test_a_third_party_connector_registers_through_the_entry_point(world, tmp_path, monkeypatch):
    # The files that pip would install.
    site, board = tmp_path / "site", tmp_path / "board"
    (installed := site / "my_package-1.0.dist-info").mkdir(parents=True)
    board.mkdir()
    (site / "my_package.py").write_text(example("connectors.md", "python"))
    (installed / "METADATA").write_text("Metadata-Version: 2.1\nName: my-package\nVersion: 1.0\n")
    ((group, entries),) = tomllib.loads(example("connectors.md", "toml"))["project"]["entry-points"].items()
    (installed / "entry_points.txt").write_text(f"[{group}]\nnoticeboard = {entries['noticeboard']}\n")
    monkeypatch.syspath_prepend(site)

    rules = [{"name": "all", "steps": [{"to": ["finance"], "via": ["noticeboard"]}]}]
    world.start(connectors={"noticeboard": {"folder": str(board)}}, rules=rules)
    request = world.submit(args={"amount": 5})
    (notice,) = eventually(lambda: list(board.iterdir()))
    eventually(lambda: "amount: 5" in notice.read_text())
    world.decide(request)
    eventually(lambda: "Approved by mei" in notice.read_text())


@pytest.mark.parametrize(
    "page", ["slack.md", "teams.md", "telegram.md", "email.md", "pagerduty.md", "webhooks.md"]
)
def test_each_pages_config_is_accepted(page, tmp_path, monkeypatch):
    text = example(page, "yaml")
    shaped = {"PAGERDUTY_ROUTING_KEY": FakePagerDuty.ROUTING_KEY, "WEBHOOK_SECRET": FakeReceiver.SECRET}
    shaped |= {f"TEAMS_{key.upper()}": value for key, value in FakeTeams.APP.items()}
    shaped["TELEGRAM_BOT_TOKEN"] = FakeTelegram.TOKEN
    for name in re.findall(r"\$\{(\w+)\}", text):
        monkeypatch.setenv(name, shaped.get(name, f"a-long-enough-value-for-{name}"))
    (path := tmp_path / "handraise.yaml").write_text(text, encoding="utf-8")
    assert list(load_config(path).connectors) == list(YAML(typ="safe").load(text)["connectors"])
