import io
import json
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, urlsplit

import pytest

from handraise.bot.config.reader import load_config
from tests.cli.running import handraise
from tests.fakes.dingtalk import FakeDingTalk
from tests.fakes.feishu import FakeFeishu
from tests.fakes.slack import FakeSlack
from tests.fakes.slack.fake import MANIFEST


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    return tmp_path / "handraise.yaml"


def init(platform, fake, config, *options):
    return handraise(
        "init", platform, "-c", config, "--set", f"api_url={fake.settings()['api_url']}", *options
    )


def typing(monkeypatch, *lines):
    keyboard = io.StringIO("".join(f"{each}\n" for each in lines))
    keyboard.isatty = lambda: True
    monkeypatch.setattr(sys, "stdin", keyboard)
    monkeypatch.setattr("click.termui.hidden_prompt_func", input)


def test_slack_from_nothing_to_an_approved_card(config, monkeypatch):
    with FakeSlack() as slack, ThreadPoolExecutor() as pool:
        slack.add_user("U_MEI", email="mei@example.com")
        tokens = slack.BOT_TOKEN, "xapp-typo", f" {slack.APP_TOKEN} ", "xoxb-typo", slack.BOT_TOKEN
        typing(monkeypatch, *tokens, "may@example.com", "mei@example.com")
        click = pool.submit(lambda: slack.expect_card("U_MEI", timeout=150).click("U_MEI", "Approve"))
        run = init("slack", slack, config, "--port", 0)
        assert run.code == 0 and "answered by me" in run.out, run
        click.result()
    assert run.out.count("FAIL") == 4 and "starts with xapp-" in run.out
    link = urlsplit(re.search(r"https://api.slack.com/apps\?\S+", run.out)[0])
    assert json.loads(parse_qs(link.query)["manifest_json"][0]) == MANIFEST
    written = load_config(config).config
    assert written.people["me"].accounts == {"slack": "U_MEI"} and written.rules[-1].steps[0].via == ["slack"]
    assert slack.BOT_TOKEN not in config.read_text() + run.out
    assert (config.parent / ".env").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("platform", "kind"), [("feishu", FakeFeishu), ("dingtalk", FakeDingTalk)])
def test_options_answer_everything_and_an_existing_config_keeps_its_rules(platform, kind, config):
    config.write_text("# ours\npeople:\n  mei:\nrules:\n  - {name: all, steps: [{to: [mei]}]}  # keep\n")
    before = config.read_text()
    with kind() as fake:
        fake.add_user("ou_mei", mobile="+8613800138000")
        given = {key: value for key, value in fake.settings().items() if key != "api_url"}
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in given.items()]
        missing = init(platform, fake, config)
        assert missing.code == 2 and f"or set {platform.upper()}_" in missing.err
        wrong = init(platform, fake, config, *(each + "x" * ("secret=" in each) for each in flags))
        assert wrong.code == 1 and "FAIL" in wrong.out and config.read_text() == before
        assert "--mobile" in init(platform, fake, config, *flags).err
        run = init(platform, fake, config, "--person", "mei", "--mobile", "+8613800138000", "--no-card")
    assert run.code == 0 and f"via: [{platform}]" in run.out, run
    assert load_config(config).config.people["mei"].accounts == {platform: "ou_mei"}
    assert "# ours" in config.read_text() and "steps: [{to: [mei]}]}  # keep" in config.read_text()


def test_the_platforms_are_listed():
    assert "Connect Slack" in handraise("init", "--help").out
    assert "slack" in handraise("init", "slak").err
