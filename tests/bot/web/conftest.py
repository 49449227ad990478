import pytest

from tests.bot.web.browsing import Visitor
from tests.fakes.oidc import FakeOidc
from tests.fakes.smtp import FakeSmtp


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
