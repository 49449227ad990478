"""Real GTK and Qt programs from Debian, on a display without a window manager."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.agent_runtime.desktop.screen import (
    eventually,
    meanwhile,
    output,
    question,
    running,
    waiting,
    x_display,
)

EDITORS = {"mousepad": "Delete Selection", "featherpad": "Delete"}

# In a process of its own, since pyautogui binds to the first display that it sees.
PRELUDE = """
import json, sys
from handraise import Client
from handraise.desktop import Action, Desktop, Guard
from tests.agent_runtime.desktop.screen import eventually
app, url, label = sys.argv[1:]
desktop = Desktop([app], patience=60)
guard = Guard(desktop, Client(url, "order-bot-token", redact=False))
def listed():
    return [e for w in desktop.windows() for e in desktop.elements(w, ocr=False)]
def named(text):
    return next((e for e in listed() if e.label == text), None)
"""

OPEN_A_MENU = """
desktop.click(eventually(lambda: named("Edit")))
eventually(lambda: len(desktop.windows()) > 1)
menu, main = desktop.windows()
items = eventually(lambda: [e for e in desktop.elements(main) if e.label in (label, "Select All")])
there = [desktop.element_at((e.box[0] + e.box[2] * 9 // 10, e.center[1])) for e in items]
roles = {e.role for e in desktop.elements(menu)}
outcome = guard.click("select", "Select all?", items[1].center)
print(json.dumps([[[e.role, e.label] for e in there], "textbox" in roles, outcome.status]))
eventually(lambda: len(desktop.windows()) == 1)
"""

CLICK_BESIDE_A_TIMER = """
target = eventually(lambda: named(label))
desktop.click(desktop.windows()[0].box)  # the first move starts the clock
print(json.dumps(guard.click("open", "Open it?", target).detail))
"""

SAVE = """
field = eventually(lambda: next((e for e in listed() if "1200" in (e.value or "")), None))
desktop.click(field)
print(json.dumps(guard.act("save", "Save it?", Action("press", keys="ctrl+s")).status))
"""


# One for each test: Qt may fail to join an accessibility bus that an earlier program started.
@pytest.fixture
def environment():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:  # noqa: SIM117
        with x_display(Path(folder), window_manager=False) as names:
            settings = {"QT_LINUX_ACCESSIBILITY_ALWAYS_ON": "1", "GSETTINGS_BACKEND": "memory"}
            yield os.environ | names | settings | {"HOME": folder}


@contextmanager
def agent_in(bot, environment, command, app, script, label=""):
    program = [sys.executable, "-c", PRELUDE + script, app, bot.url, label]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with running(*command, env=environment, stdin=subprocess.DEVNULL):  # noqa: SIM117
        with running(*program, env=environment, **pipes) as process:

            def result():
                said, errors = process.stdout.read(), process.stderr.read()
                assert process.wait() == 0, errors
                return json.loads(said)

            yield meanwhile(result)


@pytest.mark.parametrize(("editor", "label"), EDITORS.items())
def test_a_point_on_an_open_menu_is_its_item_and_not_the_text_beneath(bot, environment, editor, label):
    with agent_in(bot, environment, [editor], editor, OPEN_A_MENU, label) as agent:
        request = question(bot, agent)
        assert (request["args"]["element"], request["request"]["signals"]["role"]) == (
            "Select All",
            "menuitem",
        )
        bot.decide(request)
        assert agent.result(120) == [[["menuitem", label], ["menuitem", "Select All"]], False, "done"]


# Mines' status bar is not in its tree, so its timer is found by OCR.
@pytest.mark.parametrize(("game", "label"), [("sgt-mines", "Help"), ("cutemaze", "Settings")])
def test_a_ticking_timer_costs_no_second_question(bot, environment, game, label):
    with agent_in(bot, environment, [f"/usr/games/{game}"], game, CLICK_BESIDE_A_TIMER, label) as agent:
        request = question(bot, agent)
        time.sleep(1.5)  # so that it ticks
        bot.decide(request)
        eventually(lambda: agent.done() or waiting(bot), 120)
        assert not waiting(bot) and agent.result().startswith(f"click {label!r}")


@pytest.mark.parametrize("editor", EDITORS)
def test_an_editors_text_is_on_the_card_and_a_change_to_it_is_asked_about(bot, environment, editor, tmp_path):
    (path := tmp_path / "order.txt").write_text("Amount 1200")
    with agent_in(bot, environment, [editor, path], editor, SAVE) as agent:
        first = question(bot, agent)
        assert "Amount 1200" in first["request"]["context"]["Around it"]
        output("xdotool", "key", "ctrl+End", "0", env=environment)
        time.sleep(0.5)
        bot.decide(first)
        second = question(bot, agent)
        assert "→ Amount 12000" in second["request"]["context"]["Asked again"]
        assert path.read_text() == "Amount 1200"
        bot.decide(second)
        assert agent.result(120) == "done" and eventually(lambda: "12000" in path.read_text())
