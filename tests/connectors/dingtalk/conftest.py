import pytest

from handraise.connectors.dingtalk.connector import DingTalkConnector
from handraise.connectors.dingtalk.settings import DingTalkSettings
from tests.fakes.dingtalk import FakeDingTalk

pytest.register_assert_rewrite("tests.connectors.robot_journeys", "tests.connectors.robot_office")


def connect(fake, **settings):
    return DingTalkConnector("dingtalk", DingTalkSettings(**fake.settings() | settings))


def staffed():
    fake = FakeDingTalk()
    fake.add_user("0142")
    fake.add_user("0177", mobile="+8613800138000")
    fake.add_user("0999")
    fake.add_group("cidFin==", fake.users)
    return fake


@pytest.fixture
def fake():
    with staffed() as made:
        yield made


@pytest.fixture
def connector(fake):
    return connect(fake)
