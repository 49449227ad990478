import io
import json
import os
import re
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, urlsplit

import jsonschema
import pytest
from PIL import Image

from handraise.bot.config.reader import load_config
from tests.cli.running import handraise
from tests.fakes.dingtalk import FakeDingTalk
from tests.fakes.feishu import FakeFeishu
from tests.fakes.slack import FakeSlack
from tests.fakes.slack.fake import MANIFEST
from tests.fakes.teams import FakeTeams, guid
from tests.fakes.telegram import FakeTelegram
from tests.fakes.waiting import eventually
from tests.node import PACKAGES, node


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
        assert run.code == 0 and "answered by me" in run.out and "No rule" not in run.out, run
        click.result()
    assert run.out.count("FAIL") == 4 and "starts with xapp-" in run.out
    link = urlsplit(re.search(r"https://api.slack.com/apps\?\S+", run.out)[0])
    assert json.loads(parse_qs(link.query)["manifest_json"][0]) == MANIFEST
    written = load_config(config).config
    assert written.people["me"].accounts == {"slack": "U_MEI"} and written.rules[-1].steps[0].via == [
        "direct"
    ]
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


@pytest.mark.parametrize(("platform", "kind"), [("feishu", FakeFeishu), ("dingtalk", FakeDingTalk)])
def test_feishu_and_dingtalk_from_nothing_to_an_approved_card(platform, kind, config):
    with kind() as fake, ThreadPoolExecutor() as pool:
        fake.add_user("ou_mei", mobile="+8613800138000")
        given = {key: value for key, value in fake.settings().items() if key != "api_url"}
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in given.items()]
        click = pool.submit(lambda: fake.expect_card("ou_mei").click("ou_mei", "Approve"))
        run = init(platform, fake, config, *flags, "--mobile", "+8613800138000", "--port", 0, "--wait", 60)
        assert run.code == 0 and "answered by me" in run.out and "FAIL" not in run.out, run
        click.result()
    secret = next(value for key, value in given.items() if "secret" in key)
    assert secret not in config.read_text() + run.out


def test_telegram_from_nothing_to_an_approved_card(config, monkeypatch):
    def answers():
        telegram.type("142", "/start")
        (told,) = eventually(lambda: telegram.private_texts("142"))
        yield ""
        yield told.rpartition("your id: ")[2]

    with FakeTelegram() as telegram, ThreadPoolExecutor() as pool:
        telegram.add_user("142")
        typing(monkeypatch, "hand_bot", telegram.TOKEN)
        lines = answers()
        monkeypatch.setattr("click.termui.visible_prompt_func", lambda _: next(lines))
        done = pool.submit(lambda: telegram.expect_card("142", timeout=150).click("142", "Approve"))
        run = init("telegram", telegram, config, "--port", 0, "--wait", 60)
        assert run.code == 0 and "answered by me" in run.out and "https://t.me/hand_bot" in run.out, run
        done.result()
    assert load_config(config).config.people["me"].accounts == {"telegram": "142"}


def test_teams_needs_a_public_address_and_gets_an_app_package(config, monkeypatch):
    monkeypatch.chdir(config.parent)
    with FakeTeams() as teams:
        teams.add_user(guid(1), "mei@example.com")
        options = ["init", "teams", "-c", config, "--email", "mei@example.com", "--no-card"]
        for key, value in teams.settings().items():
            options.append(
                f"--{key.replace('_', '-')}={value}" if key in teams.APP else f"--set={key}={value}"
            )
        assert "--public-url" in handraise(*options).err
        run = handraise(*options, "--public-url", "https://approvals.example.com/")
    assert run.code == 0 and "https://approvals.example.com/teams/events" in run.out, run
    written = load_config(config).config
    assert (
        written.people["me"].accounts == {"teams": guid(1)} and "approvals.example.com" in written.public_url
    )
    with zipfile.ZipFile("handraise-teams.zip") as package:
        manifest = json.loads(package.read("manifest.json"))
        sizes = {name: Image.open(package.open(file)).size for name, file in manifest["icons"].items()}
    assert manifest["bots"][0]["botId"] == teams.APP["app_id"] and "${" not in str(manifest)
    assert sizes == {"color": (192, 192), "outline": (32, 32)}
    node()  # without it there are no npm packages
    schemas = PACKAGES / "@microsoft/app-manifest/build/json-schemas/teams"
    schema = schemas / f"v{manifest['manifestVersion']}/MicrosoftTeams.schema.json"
    jsonschema.validate(manifest, json.loads(schema.read_bytes()))


def test_a_telegram_username_is_not_taken_for_an_id(config):
    with FakeTelegram() as telegram:
        run = init(
            "telegram", telegram, config, "--bot-token", telegram.TOKEN, "--account", "@mei", "--no-card"
        )
    assert run.code == 1 and "not a username" in run.out
    assert not config.exists() or "@mei" not in config.read_text()


def test_the_platforms_are_listed():
    assert "Connect Slack" in handraise("init", "--help").out
    assert "slack" in handraise("init", "slak").err
