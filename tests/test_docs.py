"""The manual says what is true of this version."""

import re
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from handraise.bot.config.model import Agent, Argument, Config
from handraise.bot.config.reader import load_config
from handraise.cli.admin.onboarding.config_file import add_connector
from handraise.cli.main import COMMANDS
from handraise.engine.rule import Rule, Step
from handraise.routing.oncall.schedule import Rotation, Schedule
from handraise.util import exact_json
from tests.cli.running import handraise

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")])


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), link


def test_each_page_is_in_the_index():
    index, pages = (ROOT / "docs/README.md").read_text(), ROOT.glob("docs/[tgr]*/*.md")
    assert [page.name for page in pages if f"({page.parent.name}/{page.name})" not in index] == []


def test_each_config_key_and_command_is_documented():
    manual = "".join(
        (ROOT / "docs" / name).read_text()
        for name in ("reference/configuration.md", "guides/on-call.md", "guides/routing.md")
    )
    keys = [
        key
        for model in (Config, Agent, Argument, Rule, Step, Schedule, Rotation)
        for key in model.model_fields
    ]
    assert [key for key in keys if not re.search(rf"[`. {{\n]{key}[`.:]", manual)] == []
    assert [name for name in COMMANDS if f"`{name}" not in (ROOT / "docs/reference/cli.md").read_text()] == []


def test_the_sample_configs_load(tmp_path, monkeypatch):
    samples = [*blocks("docs/reference/configuration.md", "yaml"), *blocks("docs/guides/on-call.md", "yaml")]
    for name in re.findall(r"\$\{(\w+)\}", "".join(samples)):
        monkeypatch.setenv(name, {"SLACK_BOT_TOKEN": "xoxb-1", "SLACK_APP_TOKEN": "xapp-1"}.get(name, name))
    base = YAML(typ="safe").load(samples[0])
    base["connectors"]["pagerduty"] = {"routing_key": "0" * 32}
    for sample in samples:
        config = base | YAML(typ="safe").load(sample)
        config["roles"] = base["roles"] | config["roles"]
        (tmp_path / "handraise.yaml").write_bytes(exact_json.encode(config))
        assert load_config(tmp_path / "handraise.yaml").config.rules


def test_getting_started_leads_to_a_valid_config(tmp_path):
    config = tmp_path / "handraise.yaml"
    add_connector(config, "slack", {"bot_token": "xoxb-1", "app_token": "xapp-1"})
    team = YAML(typ="safe").load(blocks("docs/tutorial/getting-started.md", "yaml")[-1])
    config.write_text(exact_json.dumps(YAML(typ="safe").load(config) | team))
    assert "rules: 2" in handraise("check", "--config", config).out


def test_getting_starteds_program_prints_the_amount(world, monkeypatch, capsys):
    world.start(rules=[{"name": "all", "autonomy": "allow"}])
    monkeypatch.setenv("HANDRAISE_URL", world.url)
    monkeypatch.setenv("HANDRAISE_TOKEN", "order-bot-token")
    exec(blocks("docs/tutorial/getting-started.md", "python")[0], {})
    assert capsys.readouterr().out == "Refunding 1200\n"


@pytest.mark.parametrize("page", ["README.md", "README.zh-CN.md"])
def test_the_readmes_program_runs(world, monkeypatch, page):
    world.start(rules=[{"name": "all", "autonomy": "allow"}])
    monkeypatch.setenv("HANDRAISE_URL", world.url)
    monkeypatch.setenv("HANDRAISE_TOKEN", "order-bot-token")
    refunds = []
    names = {"refund": lambda **args: refunds.append(args)}
    exec(blocks(page, "python")[0], names)
    names["client"].close()
    assert refunds == [{"order": "8812", "amount": 1200}]
