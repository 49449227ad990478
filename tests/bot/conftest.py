import pytest

from tests.fakes.slack import FakeSlack
from tests.world import BASE


@pytest.fixture
def slack(world):
    """Slack over HTTP, with everyone in the channel C0FIN. The account of "mei" is "U_MEI"."""
    with FakeSlack() as fake:
        for name in BASE["people"]:
            fake.add_user(f"U_{name.upper()}", email=f"{name}@example.com")
        fake.add_group("C0FIN", list(fake.users))
        fake.events_url = f"{world.url}/slack/events"
        world.write(
            connectors={"slack": fake.settings("http")},
            people={name: person | {"slack": f"U_{name.upper()}"} for name, person in BASE["people"].items()},
            rules=[{"name": "default", "steps": [{"to": ["finance"], "via": ["slack:C0FIN"]}]}],
        )
        yield fake
        world.stop()
