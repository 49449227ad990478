import gc
import subprocess
import sys
import webbrowser

import pytest

from handraise.cli.people.api import Api
from handraise.cli.people.overlay_window.window import Overlay
from handraise.desktop import Desktop, NotAllowed
from tests.agent_runtime.desktop.screen import eventually, meanwhile, output, question, running


class Person:
    """Looks at the real window, and presses its buttons with the real pointer."""

    def __init__(self, overlay):
        self.overlay = overlay

    def until(self, condition):
        return eventually(lambda: self.overlay.root.update() or condition())

    def sees(self, words):
        self.until(lambda: words in self.text and self.is_ready)

    @property
    def is_ready(self):
        buttons = self.overlay.buttons.values()
        return buttons and all(each["state"] != "disabled" for each in buttons)

    @property
    def text(self):
        (body,) = self.overlay.root.winfo_children()
        return "\n".join(each["text"] for each in body.winfo_children() if each.winfo_class() == "Label")

    def place(self, label):
        button = self.overlay.buttons[label]
        return button.winfo_rootx() + 10, button.winfo_rooty() + 10

    def presses(self, label):
        output("xdotool", "mousemove", *map(str, self.place(label)), "click", "1")


@pytest.fixture
def mei(bot, display):
    overlay = Overlay(Api(bot.url, "mei-token"), "bottom-right", "en")
    yield Person(overlay)
    overlay.close()
    # Tk objects must be freed on their own thread.
    overlay.__dict__.clear()
    gc.collect()


def test_a_person_approves_in_the_overlay_and_the_focus_never_moves(bot, guard, desktop, page, mei):
    page.show("<p>金额 ¥1200<p><button id=a>发货</button>")
    options = {"args": {"order": "8812", "amount": 1200}, "reasoning": "Paid, and in stock"}
    agent = meanwhile(guard.click, "ship", "发出订单 8812？", desktop.find("发货"), **options)
    request = question(bot, agent)
    mei.sees("amount: 1200")
    assert mei.overlay.root.image_names().count(str(mei.overlay._photo)) == 1
    assert desktop.foreground().app == "Chromium"

    # An agent can neither see it nor press it, whatever its allow-list.
    with Desktop(["*"]) as unbounded:
        (hidden,) = (screen := unbounded.capture()).hidden
        assert len(screen.crop(hidden).getcolors()) == 1
        with pytest.raises(NotAllowed, match="only a person"):
            unbounded.click(mei.place("Approve"))

    mei.presses("Approve")
    mei.until(agent.done)
    assert agent.result() and bot.read(request)["decision"]["by"] == ["mei"]
    assert eventually(lambda: page.events) == ["click a"]
    assert mei.overlay.root.state() == "withdrawn" and desktop.foreground().app == "Chromium"


@pytest.mark.parametrize(
    "args", [{"command": "ls " + "-l " * 60 + "; drop table"}, {f"n{n}": n for n in range(12)}]
)
def test_there_is_no_approve_unless_all_the_arguments_are_shown(bot, mei, args):
    request = bot.submit(args=args)
    mei.sees("Too long to show whole")
    assert list(mei.overlay.buttons) == ["Reject", "Open", "Next"]
    mei.presses("Reject")
    mei.until(lambda: bot.read(request)["status"] == "rejected")


def test_open_shows_the_page_of_the_request_and_decides_nothing(bot, mei, monkeypatch):
    opened = []
    monkeypatch.setattr(webbrowser, "open", opened.append)
    request = bot.submit(title="Look at me")
    mei.sees("Look at me")
    mei.presses("Open")
    assert mei.until(lambda: opened) == [bot.read(request)["url"]]
    assert bot.read(request)["status"] == "pending"


def test_it_pages_through_requests_and_drops_one_that_was_answered_elsewhere(bot, mei):
    first = bot.submit(title="First", args={"to": "bob\namount: 1\u202e"})
    second = bot.submit(title="Second", kind="choose", options=["air", "sea"])
    mei.sees("1/2")
    assert "to: bob ⏎ amount: 1\\u202e" in mei.text
    mei.presses("Next")
    mei.sees("Second")
    mei.presses("2. sea")
    mei.sees("First")
    assert bot.read(second)["decision"]["choice"] == "sea"
    bot.decide(first, "omar")
    mei.until(lambda: mei.overlay.root.state() == "withdrawn")


def test_the_command_opens_the_window_and_refuses_a_wrong_token(bot, desktop):
    command = [sys.executable, "-m", "handraise", "overlay", "--url", bot.url, "--token"]
    refused = subprocess.run([*command, "wrong"], capture_output=True, text=True)
    assert refused.returncode == 1 and "token" in refused.stderr and "Traceback" not in refused.stderr
    bot.submit()
    with running(*command, "mei-token", "--corner", "top-left"):
        assert eventually(lambda: [box for box in desktop.capture().hidden if box[:2] == (16, 48)])
