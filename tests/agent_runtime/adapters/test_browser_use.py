import json
import os
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

from tests.agent_runtime.browser.site import LAUNCH, Site
from tests.agent_runtime.desktop.screen import waiting
from tests.agents import ROOT
from tests.screens import BarePerson

PYTHON = ROOT / ".tools/browser-use/bin/python"
PAGE = """<input id=otp aria-label=Check style="position: fixed; left: 600px; top: 300px; height: 40px">
<form><p>INV-7 <input id=amount aria-label=Amount> <input id=note aria-label=Note>
<select id=currency aria-label=Currency><option>Euro<option>Dollar</select> <input id=file type=file>
<button id=pay>Pay</button> <button id=erase type=button>Delete</button></form>"""
READ = """JSON.stringify(
  [amount.value, note.value.length, currency.value, file.files.length, otp.value.length, clicks])"""


@pytest.fixture
def short_folder():
    """Chromium makes a Unix socket in it, whose path may have 108 bytes."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        yield folder


def test_each_acting_step_is_asked_about_and_a_person_can_take_over(bot, tmp_path, short_folder):
    assert PYTHON.exists(), "browser-use is missing: run make dev"
    site, script = Site(), Path(__file__).with_name("browser_use_agent.py")
    steps = [
        [{"navigate": {"url": site.add("/", PAGE)}}],
        [
            {"input": {"index": "amount", "text": "1200"}},
            {"send_keys": {"keys": "tab"}},
            {"input": {"index": "note", "text": "<secret>pin</secret>"}},
            {"select_dropdown": {"index": "currency", "text": "Dollar"}},
            {"upload_file": {"index": "file", "path": str(script)}},
            {"click": {"index": "pay"}},
            {"click": {"index": "erase"}},
        ],
        [{"navigate": {"url": site.url("/", "other.test")}}],
        [{"wire": {"amount": 5}}, {"take_over": {"question": "Please pass the check"}}],
        [{"evaluate": {"code": READ}}],
        [{"done": {"text": "Paid"}}],
    ]
    environment = os.environ | {
        "HANDRAISE_URL": bot.url,
        "HANDRAISE_TOKEN": "order-bot-token",
        "ANONYMIZED_TELEMETRY": "false",
        "BROWSER_USE_CLOUD_SYNC": "false",
        "BROWSER_USE_VERSION_CHECK": "false",
        "BROWSER_USE_CONFIG_DIR": str(tmp_path),
        "BROWSER_USE_LOGGING_LEVEL": "result",
        "TIMEOUT_BrowserStartEvent": "120",
        "TIMEOUT_BrowserLaunchEvent": "120",
        "PYTHONPATH": str(ROOT),
        "TMPDIR": short_folder,
    }
    asked, over = [], threading.Event()

    def answer():
        while not over.wait(0.05):
            for view in waiting(bot):
                asked.append(request := view["request"])
                if request["action"] == "browser.take_over":
                    mei = BarePerson(bot, view).take_and_see()
                    mei.click(650, 320)
                    mei.send("text", text="481")
                    mei.hand_back()
                elif request["args"].get("element") == "Delete":
                    bot.decide(view, verdict="reject", feedback="Keep it")
                else:
                    bot.decide(
                        view, args={"value": "600"} if request["args"].get("value") == "1200" else None
                    )

    threading.Thread(target=answer, daemon=True).start()
    try:
        command = [PYTHON, script, json.dumps({"launch": LAUNCH, "steps": steps})]
        done = subprocess.run(
            command, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=220
        )
    finally:
        over.set()
        site.close()
    assert done.returncode == 0, done.stderr
    told = json.loads(done.stdout.splitlines()[-1])
    assert [each["action"].removeprefix("browser.") for each in asked] == [
        "navigate", "input", "send_keys", "input", "select_dropdown", "upload_file", "click", "click", "wire",
        "take_over", "evaluate",
    ], "\n".join(told["results"])  # fmt: skip
    assert json.loads(told["results"][-2]) == ["600", 6, "Dollar", 1, 3, ["pay", "otp"]]
    assert (asked[0]["signals"]["host"], asked[6]["args"]["element"]) == ("shop.test", "Pay")
    assert (asked[6]["reasoning"], asked[8]["args"]) == ("Pay INV-7", {"amount": 5})
    for words in ("changed the text to '600'", "Feedback: Keep it", "not on the allow-list"):
        assert words in told["read"]
    assert "zq7w41" not in json.dumps(asked) and "other.test" not in dict(site.visits)
