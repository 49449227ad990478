import pytest

from tests.connectors.samples import connect
from tests.fakes.slack import FakeSlack


@pytest.fixture
def slack():
    """People are U_NAME, with the emails that the world's config gives them."""
    with FakeSlack() as fake:
        accounts = [f"U_{name}".upper() for name in ("mei", "omar", "lena", "otto")]
        for account in accounts:
            fake.add_user(account, email=f"{account[2:].lower()}@example.com")
        fake.add_user("U_GUEST")
        fake.add_group("C0FIN", fake.users)
        yield fake


@pytest.fixture
def connector(slack):
    return connect("slack", slack.settings("http"))
