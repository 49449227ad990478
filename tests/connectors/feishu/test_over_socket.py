import subprocess
import sys

import pytest

from tests.connectors.robot_journeys import Connection
from tests.connectors.robot_office import open_office
from tests.fakes.feishu import FakeFeishu


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    with open_office(tmp_path_factory.mktemp("office"), "feishu", "socket") as made:
        yield made


class TestFeishu(Connection):
    pass


@pytest.mark.parametrize(("frame_type", "parts"), [("card", 1), ("event", 3)])
def test_clicks_come_in_either_frame_type_and_in_parts(office, monkeypatch, frame_type, parts):
    monkeypatch.setattr(office.fake, "frame_type", frame_type)
    monkeypatch.setattr(office.fake, "frame_parts", parts)
    request, card = office.ask()
    assert card.click(office.mei, "Approve")["toast"]["type"] == "success"
    assert office.decision(request)["status"] == "approved"


def test_a_dropped_connection_comes_back_and_a_bad_event_does_not_end_it(office):
    request, card = office.ask()
    office.fake.wait_for_socket()
    office.fake.drop_sockets()
    assert office.fake.push({"schema": "2.0"}) is None
    card.click(office.mei, "Reject")
    assert office.decision(request)["status"] == "rejected"


def test_a_lark_app_on_the_feishu_host_is_told_to_switch(world):
    with FakeFeishu() as fake:
        fake.wrong_host = True
        world.write(connectors={"feishu": fake.settings()})
        command = [sys.executable, "-m", "handraise.bot.serve.parts", "socket:feishu", world.config_path]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as listener:
            said = listener.stderr.read()
    assert "1000040351" in said and "api_url: https://open.larksuite.com" in said
    assert fake.app_secret not in said
