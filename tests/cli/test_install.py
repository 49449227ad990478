"""A wheel, and an install from git, each in a fresh venv outside the checkout, run the demo."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.bot.web.browsing import chromium
from tests.fakes.feishu import FakeFeishu
from tests.fakes.slack import FakeSlack
from tests.fakes.waiting import eventually

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


@contextmanager
def demo(program, folder, *options, **variables):
    """The running demo, and the link that it printed."""
    command, environment = [program, "demo", *options], os.environ | variables
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield (
                process,
                next(found[0] for line in process.stdout if (found := re.search(r"http://\S+", line))),
            )
        finally:
            process.terminate()


def wheel(folder):
    subprocess.run([UV, "build", "--quiet", "--wheel", "--out-dir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize(
    ("source", "locale", "amount", "approve"),
    [(wheel, "en", "Amount", "Approve"), (lambda _: f"git+{ROOT.as_uri()}", "zh-CN", "金额", "同意")],
    ids=["wheel", "git"],
)
def test_a_fresh_install_runs_the_demo_to_the_click(tmp_path, source, locale, amount, approve):
    venv = tmp_path / "venv"
    subprocess.run([UV, "venv", "--quiet", "--python", sys.executable, venv], check=True, cwd=tmp_path)
    subprocess.run(
        [UV, "pip", "install", "--quiet", "--python", venv, source(tmp_path)], check=True, cwd=tmp_path
    )
    with (
        demo(venv / "bin" / "handraise", tmp_path, "--locale", locale) as (process, link),
        chromium() as browser,
    ):
        page = browser.new_page(locale=locale)
        page.goto(link)
        page.get_by_role("button").first.click()
        page.get_by_label(amount).first.fill("15000")
        assert page.evaluate("Array.from(document.images).some(image => image.naturalWidth > 500)")
        page.get_by_role("button", name=approve).first.click()
        assert "refunded CNY 15,000" in process.communicate(timeout=60)[0] and process.returncode == 0


def test_with_credentials_the_demo_posts_to_chat_too(tmp_path):
    with FakeSlack() as slack, FakeFeishu() as feishu:
        feishu.add_user("ou_you")
        slack.add_user("U_YOU")
        slack.add_group("C0DEMO", ["U_YOU"])
        variables = {f"SLACK_{name.upper()}": value for name, value in slack.settings("socket").items()}
        variables |= {f"FEISHU_{name.upper()}": value for name, value in feishu.settings().items()}
        variables["FEISHU_OPEN_ID"] = "ou_you"
        program = Path(sys.executable).with_name("handraise")
        with demo(program, tmp_path, SLACK_CHANNEL="C0DEMO", SLACK_USER_ID="U_YOU", **variables) as (
            process,
            _,
        ):
            card = slack.expect_card("C0DEMO", "12,000 CNY", timeout=90)
            eventually(lambda: slack.connections, timeout=90)
            private = feishu.expect_card("ou_you", "12,000 CNY")
            eventually(lambda: card.has_picture and private.has_picture, timeout=90)
            card.click("U_YOU", "Reject")
            assert "rejected, so no refund" in process.communicate(timeout=60)[0]
        assert all(each.has_picture and not each.buttons for each in (card, private))
