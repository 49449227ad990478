import json

import pytest
from click.testing import CliRunner

from handraise.cli.agent.ask import ask
from tests.agents import in_background


@pytest.fixture
def start(world):
    world.start()

    def start(*arguments, agent=("--agent", "order-bot"), env=None):
        command = ["deploy", "Deploy?", "--config", str(world.config_path), *agent, *arguments]
        return in_background(CliRunner().invoke, ask, command, env=env)

    return start


@pytest.mark.parametrize(("verdict", "status"), [("approve", 0), ("reject", 1), ("return", 1)])
def test_it_exits_0_only_on_a_yes(world, start, verdict, status):
    call = start()
    world.decide(world.open_requests()[0], verdict=verdict, feedback="Noted\x1b[2J")
    result = call.result(30)
    assert (result.exit_code, result.stdout) == (status, "")
    assert "by mei" in result.stderr
    assert "\x1b" not in result.stderr


@pytest.mark.parametrize(("strategy", "left"), [("expire", "expired"), ("pause", "paused")])
def test_silence_has_its_own_exit_status(world, start, strategy, left):
    call = start("--timeout", "60", "--on-timeout", strategy, "--json")
    world.open_requests()
    world.advance(seconds=61)
    result = call.result(30)
    assert (result.exit_code, json.loads(result.stdout)["status"]) == (3, left)


def test_arguments_keep_their_spelling_and_edits_come_back_as_json(world, start):
    pairs = ["n=5", "commit=12e45", "zip=00501", "force=true", "note=a=b"]
    call = start(*(f"--arg={pair}" for pair in pairs), "--editable", "n", "--json")
    world.decide(world.open_requests()[0], args={"n": 6})
    args = json.loads(call.result(30).stdout)["args"]
    assert args == {"n": 6, "commit": "12e45", "zip": "00501", "force": True, "note": "a=b"}


def test_a_choice_is_printed_alone(world, start):
    env = {"HANDRAISE_URL": world.url, "HANDRAISE_TOKEN": "order-bot-token"}
    call = start("--option", "eu", "--option", "us", agent=(), env=env)
    world.decide(world.open_requests()[0], verdict="answer", choice="us")
    assert (call.result(30).exit_code, call.result().stdout) == (0, "us\n")


def test_mistakes_and_outages_are_told_apart(world, start):
    for arguments, named in [
        (["--arg", "n"], "NAME=VALUE"),
        (["--arg", "n=1", "--editable", "n"], "--json"),
        (["--requester", "nobody"], "nobody"),
        (["--screenshot", "missing.png"], "missing.png"),
    ]:
        result = start(*arguments).result(30)
        assert (result.exit_code, named in result.stderr) == (2, True)
    assert "order-bot, other-bot" in start(agent=()).result(30).stderr

    world.stop()
    assert start("--timeout", "0.2").result(30).exit_code == 4
