"""The demo's second part: a browser agent meets a sign-in, and hands its screen to you."""

import shutil
import threading
import time
from collections.abc import Callable
from importlib.resources import files
from importlib.util import find_spec

from handraise import Client
from handraise.cli.common import console, fail
from handraise.util.distribution import how_to_add

PORTAL = files(__package__).joinpath("demo_portal.html").read_text("utf-8")
_PROGRAMS = ("chromium", "chromium-browser", "google-chrome")


def find_chromium() -> str:
    if not find_spec("playwright"):
        fail(f"--take-over needs Playwright. {how_to_add('browser')}")
    if (program := next(filter(None, map(shutil.which, _PROGRAMS)), None)) is None:
        fail(f"--take-over needs one of {', '.join(_PROGRAMS)} on PATH. On Debian: apt install chromium")
    return program


def run_browser_agent(url: str, token: str, program: str, announce: Callable[[str], None]) -> None:
    from playwright.sync_api import sync_playwright

    from handraise.browser import Guard

    with sync_playwright() as playwright, Client(url, token, redact=False) as client:
        page = playwright.chromium.launch(executable_path=program).new_page(
            viewport={"width": 720, "height": 640}
        )
        page.route("**/*", lambda route: route.fulfill(content_type="text/html", body=PORTAL))
        page.goto("https://carrier.example/claims")
        console().print("\nagent: Opened the carrier's portal in a headless browser, and met a sign-in")
        guard = Guard(page, client)

        def announce_when_asked() -> None:
            while (ticket := guard.waiting) is None:
                time.sleep(0.05)
            announce(ticket.id)

        threading.Thread(target=announce_when_asked, daemon=True).start()
        outcome = guard.take_over(
            "claim", "Please sign in and file the claim", until=page.get_by_text("Claim filed")
        )
        console().print(f"agent: {outcome.status}. {page.inner_text('#filed') if outcome else ''}".strip())
