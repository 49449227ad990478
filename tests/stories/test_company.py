"""examples/company with 400 people: stages, absence and hand-over, on each way in."""

import shutil
from contextlib import closing

import pytest
from ruamel.yaml import YAML

from handraise.bot.directory.roster import refresh_roster
from tests.bot.web.browsing import Visitor, words
from tests.cli.admin.test_policy import EXAMPLE
from tests.cli.running import handraise
from tests.fakes.slack import FakeSlack
from tests.fakes.waiting import eventually

NAMES = ("ada", "omar", "nico", "lena", "mei", "wei", "sam")


@pytest.fixture
def slack(world):
    for name in ("people.csv", "shops.csv"):
        shutil.copy(EXAMPLE / name, world.folder)
    with (world.folder / "people.csv").open("a") as file:
        file.writelines(f"p{number},,,omar,,\n" for number in range(392))
    config = YAML(typ="safe").load(
        (EXAMPLE / "handraise.yaml").read_text().replace("wait:", "via: slack, wait:")
    )
    config["rules"][0]["stages"][1]["steps"][0]["via"] = ["slack:C0FIN"]
    with FakeSlack() as fake:
        for name in NAMES:
            fake.add_user(f"U_{name}", email=f"{name}@example.com")
        fake.add_group("C0FIN", list(fake.users))
        fake.events_url = f"{world.url}/slack/events"
        people = {name: {"token": f"{name}-token"} for name in NAMES}
        config |= {"agents": world.config["agents"], "people": people, "roles": None}
        world.start(**config, connectors={"slack": fake.settings("http")})
        for _ in range(2):
            refresh_roster(world.commands.store, world.commands.setup, world.clock())
            world.commands.current.reload()
        yield fake
        world.stop()


def refund(world):
    return world.submit(args={"amount": 20000}, requester="p7")


def test_a_large_refund_goes_to_the_managers_deputy_and_then_to_finance(world, slack):
    request = refund(world)
    first = slack.expect_card("U_omar")
    assert "Stage 1 of 2: manager" in first.text and "▸ manager → ○ finance" in first.text
    assert world.decide(request, "mei").status_code == 403
    slack.type("U_omar", "I'm away for 3 days")
    second = slack.expect_card("U_nico")
    assert "Nico stands in for Omar" in second.text
    assert world.decide(request, "nico", feedback="Receipt seen").status_code == 200
    third = slack.expect_card("C0FIN")
    assert "✓ manager (Nico) → ▸ finance" in third.text and "Receipt seen" in third.text
    with closing(Visitor(world, "mei")) as mei:
        assert "Stage 2 of 2: finance" in mei.read("/")
        assert "Receipt seen" in mei.read(f"/requests/{request['id']}")
    third.click("U_mei", "Approve")
    eventually(
        lambda: all("Approved by Nico (for Omar), Mei" in each.text for each in (first, second, third))
    )


def test_an_owner_hands_over_from_slack_the_web_the_api_and_the_cli(world, slack):
    requests = [world.submit(action="shop.update", args={"shop": "0042"})]
    dialog = slack.expect_card("U_lena").open("U_lena", "Hand over")
    dialog.submit({"Note": "On the road"})
    assert "On the road" in slack.expect_card("U_sam", "Lena handed it over to Sam").text
    requests += [world.submit(action="shop.update", args={"shop": "0042"}) for _ in range(4)]
    _, typed, page, api, cli = (each["id"] for each in requests)
    slack.type("U_lena", f"hand over {world.case(typed).code} to sam@example.com On the road")
    with closing(Visitor(world, "lena")) as lena:
        assert "Hand over" in lena.read(f"/requests/{page}")
        assert "To: This is required" in words(lena.answer({"id": page}, "hand-over"))
        lena.answer({"id": page}, "hand-over", **{"hand-over.to": "sam", "feedback": "On the road"})
    for body, status in (
        ({"to": "mei"}, 422),
        ({"too": "sam"}, 422),
        ({"to": "sam", "note": "On the road"}, 200),
    ):
        assert world.call("POST", f"/v1/requests/{api}/hand-over", "lena", body).status_code == status
    run = handraise(
        "hand-over", cli, "--to", "sam", "--note", "On the road", "--url", world.url, "--token", "lena-token"
    )
    assert "lena to sam: On the road" in run.out
    for request in requests:
        (handed,) = eventually(lambda request=request: world.read(request)["hand_overs"])
        assert (handed["by"], handed["to"], handed["note"]) == ("lena", "sam", "On the road")


def test_absence_from_the_web_the_api_and_the_cli(world, slack):
    where = ["--url", world.url, "--token", "omar-token"]
    assert "nico is asked instead" in handraise("away", "2d", *where).out
    assert refund(world)["waiting_for"] == ["nico"]
    assert world.call("DELETE", "/v1/people/omar/away", "lena").status_code == 403
    assert world.call("DELETE", "/v1/people/omar/away", "ada").json()["until"] is None
    assert refund(world)["waiting_for"] == ["omar"]
    with closing(Visitor(world, "omar")) as omar:
        assert "Give your last day away" in words(omar.submit("/away", until="2020-01-01"))
        omar.submit("/away", until="3d")
        assert "Nico is asked instead" in omar.read("/away")
    slack.type("U_omar", "销假")
    eventually(lambda: not world.commands.setup.router.is_away("omar", world.clock()))
