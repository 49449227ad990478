"""Taking back, discussing and granting, on the pages and from the command line."""

import re

from handraise.bot.commands.stop_switch import switch
from tests.bot.web.browsing import words
from tests.cli.running import handraise
from tests.commands import ADMIN


def cli(world, person, *arguments):
    return handraise(*arguments, "--url", world.url, "--token", f"{person}-token")


def test_approvals_are_taken_back_from_their_page_from_operations_and_by_command(world, visitor):
    world.start()
    switch(world.commands, ADMIN, "web", "*", on=True)
    on_page, on_operations, by_command = requests = [world.submit() for _ in range(3)]
    for each in requests:
        world.decide(each, "mei")
    ada = visitor("ada")
    assert ada.read("/operations").count("Take back") == 3
    assert "Take back" not in visitor("audra").read("/operations")
    assert "Approval taken back by mei" in words(
        visitor("mei").answer(on_page, "revoke", feedback="Wrong one")
    )
    assert "cannot use this approval" in words(ada.submit("/operations/revoke", request=on_operations["id"]))
    assert "already closed" in words(ada.submit("/operations/revoke", request=on_operations["id"]))
    assert "Taken back by" in cli(world, "mei", "revoke", by_command["id"], "--note", "No").out
    decisions = [world.read(each)["decision"] for each in requests]
    assert [(each["revoked_by"], each["feedback"]) for each in decisions] == [
        ("mei", "Wrong one"), ("ada", None), ("mei", "No"),
    ]  # fmt: skip


def test_the_page_of_a_yes_in_its_grace_offers_to_take_it_back(world, visitor):
    world.start(rules=[{"name": "all", "steps": [{"to": ["mei"]}], "grace": "1m"}])
    request, mei = world.submit(), visitor("mei")
    assert "unless it is taken back" in words(mei.answer(request))
    assert "The request is still open" in words(mei.answer(request, "revoke"))


def test_escalate_passes_the_note_on(world, visitor):
    world.start(rules=[{"name": "all", "steps": [{"to": ["mei"]}, {"to": ["lena"]}]}])
    request = world.submit()
    visitor("mei").answer(request, "escalate", feedback="Above my limit")
    assert "mei Above my limit" in visitor("lena").read(f"/requests/{request['id']}")


def test_grants_are_given_listed_and_ended_on_pages_by_command_and_over_the_api(world, visitor):
    world.start(rules=[{"name": "all", "steps": [{"to": ["finance"]}], "grants": {"max": "1h"}}])
    on_page, by_command, over_api = requests = [world.submit(task=name) for name in "abc"]
    mei, path = visitor("mei"), f"/requests/{on_page['id']}"
    terms = re.search(r'name="terms" value="(\w+)"', mei.get(path).text)[1]
    assert "at most 1 h" in words(mei.answer(on_page, "grant", grant="2h", terms=terms))
    assert "this also approves each later refund" in words(
        mei.answer(on_page, "grant", grant="900s", terms=terms)
    )
    assert "whatever its arguments" in cli(world, "mei", "show", by_command["id"]).out
    assert cli(world, "mei", "decide", by_command["id"], "approve", "--grant", "30m").code == 0
    assert world.decide(over_api, "mei", grant="1h").json()["grant"]["id"] == over_api["id"]
    uses = [world.submit(task=name, title=f"Use of {name}") for name in "abb"]

    def listed(person, **query):
        page = world.call("GET", "/v1/grants", person, params=query).json()
        return [each["uses"] for each in page["items"]]

    assert (listed("mei"), listed("audra"), listed("omar"), listed("ada", limit=2)) == (
        [0, 2, 1], [0, 2, 1], [], [0, 2],
    )  # fmt: skip
    assert mei.read("/grants").count("End grant") == 3 and "End grant" not in visitor("audra").read("/grants")
    assert "Use of a" in mei.read(f"/grants/{on_page['id']}")
    assert "Approved under a grant of mei" in mei.read(f"/requests/{uses[0]['id']}")
    assert "uses: 2" in cli(world, "mei", "grants").out
    assert cli(world, "mei", "grants", by_command["id"]).out.count("Use of b") == 2

    assert "mei ended the grant" in words(mei.submit(f"/grants/{on_page['id']}"))
    assert cli(world, "mei", "end-grant", by_command["id"]).code == 0
    statuses = [
        world.call("DELETE", f"/v1/grants/{over_api['id']}", each).status_code
        for each in ("omar", "audra", "ada", "ada")
    ]
    assert statuses == [404, 403, 200, 409] and (listed("mei"), listed("mei", ended=True)) == ([], [0, 2, 1])
    assert [world.submit(task=each["request"]["task"])["status"] for each in requests] == ["pending"] * 3


def test_comments_from_the_page_and_the_command_line(world, visitor):
    request, mei = world.start().submit(), visitor("mei")
    assert "Comment: This is required." in words(mei.answer(request, "comment"))
    page = mei.answer(request, "comment", **{"comment.text": "<b>Why?</b>"})
    assert "this agent does not read comments" in words(page) and "&lt;b&gt;Why?" in page.text
    said = cli(world, "audra", "comment", request["id"], "--text", "Third this week").out
    assert "audra: Third this week" in said and "colleagues only" in said
    assert "not yours to decide" in visitor("audra").read(f"/requests/{request['id']}")
    assert request["id"] in mei.get("/?q=third+week").text
    world.decide(request, "omar")
    late = words(mei.answer(request, "comment", **{"comment.text": "Wait for me"}))
    assert "already closed" in late and "Wait for me" in late and "Third this week" in late
