import pytest
from playwright.sync_api import sync_playwright

from handraise import Client
from handraise.browser import ElementMemory, Guard
from tests.agent_runtime.browser.site import LAUNCH, Site


# Not for the session: while it runs, this thread cannot start an event loop.
@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(**LAUNCH)


@pytest.fixture
def site():
    made = Site()
    yield made
    made.close()


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 900, "height": 600}) as context:
        yield context.new_page()


@pytest.fixture
def show(site, page):
    return lambda body: page.goto(site.add("/", body))


@pytest.fixture
def client(bot):
    with Client(bot.url, "order-bot-token") as client:
        yield client


@pytest.fixture
def guard(page, client, tmp_path):
    return Guard(page, client, memory=ElementMemory(tmp_path / "memory"), patience=2)
