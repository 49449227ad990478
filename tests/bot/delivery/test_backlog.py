"""When a card that has not gone out yet counts as failed. The test is the worker, so it sets the pace."""

import pytest

from handraise.bot.delivery.drain import drain
from handraise.model.request import Request
from tests.fakes.smtp import FakeSmtp


@pytest.fixture
def backlog(world):
    """A request for each of four people, and their mailbox."""
    people = ["mei", "omar", "lena", "otto"]
    rules = [
        {"name": each, "when": f'action == "{each}"', "steps": [{"to": [each], "via": ["email"]}]}
        for each in people
    ]
    with FakeSmtp("none") as smtp:
        world.write(connectors={"email": smtp.settings()}, rules=rules)
        world.attach()
        yield {each: world.commands.submit("order-bot", Request(each, "Go?"))[0].id for each in people}, smtp


def send_after(world, seconds, person):
    world.advance(seconds=seconds)
    drain(world.commands, "email", f"email:@{person}")


def unreachable(world, requests):
    world.run_periodic_jobs()
    return [person for person, request in requests.items() if world.events(request, "unreachable")]


def test_a_backlog_that_moves_has_not_failed_and_one_that_stops_has(world, backlog):
    requests, _ = backlog
    for person in ("mei", "omar", "lena"):
        send_after(world, 40, person)
    assert unreachable(world, requests) == []
    world.advance(seconds=61)
    assert unreachable(world, requests) == ["otto"]


def test_a_card_that_waited_its_turn_still_gets_a_minute_of_tries(world, backlog):
    requests, smtp = backlog
    send_after(world, 50, "mei")
    smtp.fail("429")
    send_after(world, 40, "otto")
    send_after(world, 10, "omar")
    assert unreachable(world, requests) == []
    send_after(world, 55, "lena")
    assert unreachable(world, requests) == ["otto"]
