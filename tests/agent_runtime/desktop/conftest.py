import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.agent_runtime.desktop.screen import eventually, output, scripted_chromium, x_display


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
