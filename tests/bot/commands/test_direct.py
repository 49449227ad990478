"""`via: [direct]`, `{from: requester}` and `autonomy: abstain`."""

from tests.commands import ask, still_commands
from tests.fakes.smtp import FakeSmtp
from tests.fakes.waiting import eventually
from tests.world import BASE

DIRECT = {"name": "direct", "steps": [{"to": ["finance"], "via": ["direct"]}]}


def test_each_person_is_reached_by_the_first_way_that_works(world, slack):
    people = BASE["people"] | {"omar": {"email": "not-in-slack@example.com"}, "lena": {}}
    with FakeSmtp() as smtp:
        world.start(
            connectors={"email": smtp.settings(), "slack": slack.settings("http")},
            public_url=world.url,
            people=people,
            rules=[DIRECT | {"steps": [{"to": ["mei", "omar", "lena"], "via": ["direct"]}]}],
        )
        request = world.submit()
        slack.expect_card("U_MEI")
        smtp.expect_card("not-in-slack@example.com")
        reached = {each.key for each in world.case(request).destinations if not each.failed}
        assert reached == {"slack:@mei", "email:@omar"}
        assert "lena" in world.read(request)["waiting_for"]
        world.stop()


def test_the_inbox_is_the_last_resort_and_wakes_no_admin(world, slack):
    world.start(people=BASE["people"] | {"mei": {"email": "x@example.com"}, "omar": {}}, rules=[DIRECT])
    request = world.submit()
    eventually(lambda: world.events(request, "unreachable"))
    assert not world.case(request).stranded and len(world.case(request).destinations) == 1


def test_only_a_requester_whom_the_service_names_is_asked(world):
    steps = [{"to": [{"from": "requester"}], "via": ["direct"]}, {"to": ["risk"]}]
    agents = BASE["agents"] | {"order-bot": {"token": "order-bot-token", "requester": "otto"}}
    world.start(agents=agents, rules=[{"name": "own", "allow_requester": True, "steps": steps}])
    assert world.submit()["waiting_for"] == ["otto"]
    claimed = world.submit("other-bot", requester="otto")
    assert claimed["waiting_for"] == ["lena"] and world.decide(claimed, "otto").status_code >= 400


def test_abstaining_is_no_yes_and_only_for_an_agent_that_can(world):
    commands = still_commands(world, rules=[{"name": "rest", "autonomy": "abstain"}])
    left = ask(commands, can_abstain=True)
    assert (left.status, left.asked) == ("abstained", [])
    assert (ask(commands).status, ask(commands).asked) == ("pending", ["ada"])
