"""One X display with Chromium on it, and a guard."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from handraise import Client
from tests.agent_runtime.desktop.screen import eventually, output, scripted_chromium, waiting, x_display
from tests.world import World

RULES = [
    {"name": "never", "when": 'has(args.element) && args.element == "删除"', "autonomy": "deny"},
    {"name": "free", "when": 'action in ["free", "desktop.scroll", "desktop.undo"]', "autonomy": "allow"},
    {"name": "default", "steps": [{"to": ["finance"]}]},
]


# One display for the whole session: pyautogui binds to the first that it sees.
@pytest.fixture(scope="session")
def _display():
    with ExitStack() as stack:
        # A socket's path must be short, which pytest's folders are not.
        folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        names = stack.enter_context(x_display(Path(folder)))
        with pytest.MonkeyPatch.context() as patch:
            for name, value in names.items():
                patch.setenv(name, value)
            page = stack.enter_context(scripted_chromium())
        yield names, page


@pytest.fixture
def display(_display, monkeypatch):
    for name, value in _display[0].items():
        monkeypatch.setenv(name, value)
    output("xdotool", "mousemove", "900", "600")
    return _display[0]


@pytest.fixture
def desktop(display):
    from handraise.desktop import Desktop

    with Desktop(["chromium"], patience=30) as desktop:
        eventually(lambda: (window := desktop.foreground()) and window.app == "Chromium")
        yield desktop


@pytest.fixture
def page(_display, desktop):
    return _display[1]


@pytest.fixture(scope="module")
def _bot(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("world"))
    yield world.start(rules=RULES)
    world.close()


@pytest.fixture
def bot(_bot):
    """A running world that a module's tests share. Whatever a test leaves open is withdrawn."""
    yield _bot
    for request in waiting(_bot):
        _bot.call("POST", f"/v1/requests/{request['id']}/cancel", body={})


@pytest.fixture
def guard(bot, desktop, tmp_path):
    from handraise.desktop import ElementMemory, Guard

    with Client(bot.url, "order-bot-token", redact=False) as client:
        guard = Guard(desktop, client, memory=ElementMemory(tmp_path / "memory"))
        yield guard
        if ticket := guard.waiting:
            ticket.cancel()
