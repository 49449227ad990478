import pytest

from handraise.connectors.feishu.connector import FeishuConnector
from handraise.connectors.feishu.settings import FeishuSettings
from tests.fakes.feishu import FakeFeishu

pytest.register_assert_rewrite("tests.connectors.robot_journeys", "tests.connectors.robot_office")


def connect(fake, mode="http", **settings):
    return FeishuConnector("feishu", FeishuSettings(**fake.settings(mode) | settings))


def staffed():
    fake = FakeFeishu()
    fake.add_user("ou_mei", email="mei@example.com")
    fake.add_user("ou_omar", mobile="+8613800138000")
    fake.add_user("ou_otto", email="otto@example.com")
    fake.add_group("oc_fin", fake.users)
    return fake


@pytest.fixture
def fake():
    with staffed() as made:
        yield made


@pytest.fixture
def connector(fake):
    return connect(fake)
