"""Who may have an agent's screen, for how long, and what is kept of it."""

import copy
import socket
import threading
from contextlib import suppress

import pytest
from click.testing import CliRunner
from redis import Redis
from websockets.exceptions import ConnectionClosed

from handraise.bot.api.app import Server
from handraise.bot.audit.hash_chain import chain_events
from handraise.bot.commands.handler import Commands
from handraise.bot.commands.stop_switch import switch
from handraise.bot.directory.setup import Caller
from handraise.cli.main import app
from handraise.model.commands import Actor, TakeOver
from handraise.model.screen import OVER
from handraise.util.problem import Problem
from tests.bot.web.browsing import picture, words
from tests.fakes.slack import FakeSlack
from tests.fakes.waiting import eventually
from tests.screens import BareAgent, BarePerson, End
from tests.world import BASE, World

RULES = [
    {"name": "free", "when": 'action == "free"', "autonomy": "allow"},
    {"name": "default", "steps": [{"to": ["finance"], "wait": "2m"}, {"to": ["risk"]}]},
]


@pytest.fixture(scope="module")
def _world(tmp_path_factory):
    made = World(tmp_path_factory.mktemp("world"), durable=True)
    yield made.start(rules=RULES)
    made.close()


@pytest.fixture
def world(_world):
    _world.clock.offset += 600  # past the limit on sign-ins
    yield _world
    switch(_world.commands, Caller("person", "ada"), "api", "order-bot", on=False)
    _world.configure(roles=copy.deepcopy(BASE["roles"]), rules=RULES)


def ask(world, **fields):
    return world.submit(**{"action": "login", "title": "Please sign in", "kind": "take_over"} | fields)


def joined(world, request, url=None):
    person = BarePerson(world, request)
    person.take()
    agent = BareAgent(world, request, url)
    person.connect()

    def hears():  # once both ends listen
        person.send("watch")
        with suppress(TimeoutError):
            return agent.receive(0.2)["type"] == "watch"

    eventually(hears)
    return person, agent


def reasons(world, request):
    return [each.detail["reason"] for each in world.events(request, "take_over_ended")]


def test_two_services_relay_and_nothing_of_it_reaches_the_store(world):
    listener = socket.create_server(("127.0.0.1", 0))
    other = Server(commands := Commands.open(world.config_path, clock=world.clock))
    thread = threading.Thread(target=other.run, args=([listener],), daemon=True)
    thread.start()
    request = ask(world)
    with Redis.from_url(world.redis.url) as redis, redis.pubsub() as tap:
        tap.psubscribe("handraise:screen:*")
        person, agent = joined(world, request, f"http://127.0.0.1:{listener.getsockname()[1]}")
        person.send("text", text="zq7w41-密码")
        assert agent.expect("text")["text"] == "zq7w41-密码"
        agent.socket.send(b"frame-zq7w41")
        eventually(lambda: person.socket.recv(60) == b"frame-zq7w41")
        tapped = [each["data"] for each in iter(lambda: tap.get_message(timeout=0.1), None)]
    assert len(tapped) > 3 and "zq7w41" not in str(tapped)
    assert person.web.answer(request).status_code == 200
    assert (person.closing_code(), agent.closing_code()) == (OVER, OVER)
    assert world.read(request)["decision"]["by"] == ["mei"] and reasons(world, request) == ["handed_back"]
    stored = b"".join(path.read_bytes() for path in world.folder.rglob("*") if path.is_file())
    assert b"taken_over" in stored and b"zq7w41" not in stored and b"handraise:screen" not in stored
    other.should_exit = True
    thread.join()
    commands.current.close()


def test_only_one_eligible_person_who_is_signed_in(world):
    request = ask(world)
    mei, agent = joined(world, request)
    omar, admin = BarePerson(world, request, "omar"), BarePerson(world, request, "ada")
    assert "mei has the screen" in words(omar.take()) and "You cannot decide" in words(admin.take())
    assert BarePerson(world, request, "otto").take().status_code == 404
    assert omar.connect().closing_code() == admin.connect().closing_code() == OVER
    assert End().open(world.url + mei.path, {}).closing_code() == OVER
    assert BarePerson(world, request).connect(csrf="stale").closing_code() == OVER
    wrong = {"Authorization": "Bearer other-bot-token"}
    assert End().open(f"{world.url}/v1{mei.path}", wrong).closing_code() == OVER
    assert world.decide(request, "omar", "answer").json()["code"] == "not_taken"

    mei.web.submit(mei.path, leave="")
    assert mei.closing_code() == OVER and agent.expect("left")
    with pytest.raises(Problem, match="Sign in"):
        world.commands.apply(request["id"], TakeOver(Actor("omar", "email", signed_in=False)))
    assert omar.take().url.path == omar.path and world.case(request).holder == "omar"
    assert [each.by for each in world.events(request, "taken_over")] == ["mei", "omar"]


@pytest.mark.parametrize("reason", ["idle", "stopped", "not_eligible"])
def test_it_is_judged_while_it_lasts_and_its_end_is_no_answer(world, reason):
    request = ask(world, timeout=3600)
    person, agent = joined(world, request)
    if reason == "idle":
        world.clock.offset += 301
    elif reason == "stopped":
        switch(world.commands, Caller("person", "ada"), "api", "order-bot", on=True)
    else:
        world.configure(roles=BASE["roles"] | {"finance": ["omar"]})
    with suppress(ConnectionClosed):
        person.send("text", text="too late")
    assert person.closing_code() == OVER
    assert agent.expect("left") and "text" not in agent.heard
    assert person.web.answer(request).status_code in (403, 409) and person.connect().closing_code() == OVER
    assert world.read(request)["status"] == "pending" and reasons(world, request) == [reason]


def test_signing_out_ends_the_picture(world):
    person, _ = joined(world, ask(world))
    person.web.submit("/sign-out")
    assert person.closing_code() == OVER


def test_work_holds_off_escalation_and_the_time_out_through_a_lost_connection(world):
    request = ask(world, timeout=180, on_timeout="expire")
    person, agent = joined(world, request)
    for _ in range(2):
        world.advance(minutes=4)
        person.send("key", key="Tab")
        agent.expect("key")
        person.socket.close()
        agent.expect("left")
        person.connect()
        agent.expect("watch")
    assert world.read(request)["waiting_for"] == ["mei", "omar"]
    person.socket.close()
    world.advance(minutes=5, seconds=1)
    assert world.read(request)["status"] == "expired" and reasons(world, request) == ["idle"]


def test_no_rule_default_or_press_elsewhere_answers_it(world):
    request = ask(world, action="free")
    assert request["status"] == "pending"
    for fields in ({"suggested": "x"}, {"on_timeout": "default", "default": "x"}):
        body = {"action": "a", "title": "t", "kind": "take_over"} | fields
        assert "only a person" in world.call("POST", "/v1/requests", body=body).text
    assert "Take over on the request's page" in world.decide(ask(world), "mei", "answer").json()["detail"]


def test_a_grace_follows_the_hand_back_and_the_screen_is_closed_in_it(world):
    world.configure(rules=[{"name": "default", "grace": "30s", "steps": [{"to": ["finance"]}]}])
    person, _ = joined(world, request := ask(world))
    person.web.answer(request)
    assert person.closing_code() == OVER and "has been handed back" in words(person.take())
    world.advance(seconds=31)
    assert world.read(request)["status"] == "answered"


@pytest.mark.parametrize("message", ['{"type": "pointer", "phase": "down", "x": 2, "y": 0}', "zq7w41"])
def test_a_bad_message_closes_the_socket_and_is_not_logged(world, caplog, message):
    person, agent = joined(world, ask(world))
    person.socket.send(message)
    assert person.closing_code() == 1007 and agent.expect("left") and "zq7w41" not in caplog.text


def test_the_hosts_and_the_picture_after_are_on_record(world):
    request = ask(world, screenshot=picture())
    path, said = f"/v1/requests/{request['id']}/screen", {"hosts": ["id.test"], "screenshot": picture(90, 90)}
    assert world.call("POST", path, body=said).json()["code"] == "not_taken"
    person = BarePerson(world, request)
    person.take()
    person.web.answer(request)
    assert [world.call("POST", path, body=said).status_code for _ in range(2)] == [200, 200]
    page = person.web.read(f"/requests/{request['id']}")
    assert page.count("Visited: id.test") == 1 and "mei took over" in page and "mei handed the screen" in page
    assert person.web.get(f"{person.path}/after").content.startswith(b"\x89PNG")
    chain_events(world.commands.store, world.clock())
    command = ["audit", "verify", "--config", str(world.config_path)]
    assert (done := CliRunner().invoke(app, command)).exit_code == 0, done.output
    after = world.case(request).screen.after
    next(world.folder.rglob(f"{after}.png")).write_bytes(b"swapped")
    assert after in world.case(request).pictures and "was swapped" in CliRunner().invoke(app, command).output


def test_a_card_links_to_the_page_offers_no_yes_and_says_who_has_the_screen(world):
    with FakeSlack() as slack:
        slack.add_group("C0FIN", [])
        rule = {"name": "default", "steps": [{"to": ["finance"], "via": ["slack:C0FIN"]}]}
        world.configure(connectors={"slack": slack.settings()}, rules=[rule])
        # Requests that other tests left open may get a card here too.
        request = ask(world, title="Sign in for the card")
        card = slack.expect_card("C0FIN", "Sign in for the card")
        assert "needs someone to take over" in card.text
        assert f"{request['url']}|Take over" in str(card.blocks)
        assert not {"Approve", "Answer"} & set(card.buttons)
        BarePerson(world, request).take()
        eventually(lambda: "mei has taken over the screen" in card.text)
        world.configure(connectors=None, rules=RULES)
