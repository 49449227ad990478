import pytest
from playwright.sync_api import expect

from tests.bot.web.browsing import DESKTOP, Visitor, chromium
from tests.fakes.oidc import FakeOidc
from tests.fakes.smtp import FakeSmtp

expect.set_options(timeout=30_000)


@pytest.fixture
def visitor(world):
    """Makes clients that run no script, signed in where a person is named."""
    made = []

    def make(person=None, **options):
        made.append(Visitor(world, person, **options))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def smtp(world):
    with FakeSmtp("none") as fake:
        world.write(
            connectors={"email": fake.settings()},
            rules=[{"name": "default", "steps": [{"to": ["finance"], "via": ["email"]}]}],
        )
        yield fake
        world.stop()


@pytest.fixture
def provider(world):
    with FakeOidc(f"{world.url}/sign-in/oidc/callback") as fake:
        world.write(sign_in={"oidc": fake.settings(label="Example ID")})
        yield fake


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def new_page(browser, world):
    """Any script error, CSP violation or request to another host fails the test."""
    contexts, faults = [], []

    def make(size=DESKTOP, **options):
        contexts.append(browser.new_context(viewport=size, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        return page

    yield make
    for context in contexts:
        context.close()
    assert faults == []
