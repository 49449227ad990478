"""Taking back, discussing and granting, on the pages and from the command line."""

from handraise.bot.desk.stop_switch import switch
from tests.bot.web.browsing import words
from tests.cli.running import handraise
from tests.desk import ADMIN


def cli(world, person, *arguments):
    return handraise(*arguments, "--url", world.url, "--token", f"{person}-token")


def test_approvals_are_taken_back_from_their_page_from_operations_and_by_command(world, visitor):
    world.start()
    switch(world.desk, ADMIN, "web", "*", on=True)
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


def test_escalate_passes_the_note_on(world, visitor):
    world.start(rules=[{"name": "all", "steps": [{"to": ["mei"]}, {"to": ["lena"]}]}])
    request = world.submit()
    visitor("mei").answer(request, "escalate", feedback="Above my limit")
    assert "mei Above my limit" in visitor("lena").read(f"/requests/{request['id']}")
