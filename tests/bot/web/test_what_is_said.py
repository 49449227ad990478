"""The pages say what is so, and show what they are sorted by."""

import html
import re

import pytest

from handraise.bot.cards.links import personal_link
from handraise.bot.commands.stop_switch import switch
from handraise.bot.web import inbox
from handraise.bot.web.admin import operations
from handraise.model.request import attachment_digest
from handraise.store.requests import closed
from tests.bot.web.browsing import words
from tests.bot.web.test_inbox import TOKEN, next_page, titles
from tests.cli.running import handraise
from tests.commands import ADMIN
from tests.fakes.waiting import eventually
from tests.world import BASE

STEPS = [{"to": ["finance"]}]
YES = {"verdict": "yes", "revision": 1, "confirm": "yes"}


def with_deputy(person, deputy):
    return BASE["people"] | {person: BASE["people"][person] | {"deputy": deputy}}


def test_a_link_says_how_things_stand_and_leads_on(world, visitor):
    world.start(rules=[{"name": "two", "approvals": 2, "steps": STEPS}])
    final, regretted, client = world.submit(), world.submit(), visitor()
    links = [personal_link(world.commands.setup, each["id"], "mei") for each in (final, regretted)]
    world.decide(final, "omar")
    page = words(client.post(links[0], data=YES, follow_redirects=True))
    assert "Approved by omar, mei" in page and "someone else" not in page
    client.post(links[1], data=YES)
    page = client.post(links[1], data=YES | {"verdict": "revoke"}, follow_redirects=True)
    assert "Taken back. The request" in words(page) and "Sign in to answer" in words(page)
    assert "not yours" not in words(page)
    for person in ("mei", "omar"):
        world.decide(regretted, person)
    assert "Taken back" not in client.read(str(page.url))


def test_an_editor_at_a_later_stage_is_told_to_approve_again_and_notes_come_first(world, visitor):
    stages = [{"name": "first", "steps": [{"to": ["risk"]}]}, {"name": "second", "steps": STEPS}]
    request = world.start(rules=[{"name": "all", "stages": stages}]).submit(args={"a": 1}, editable=["a"])
    world.decide(request, "lena", feedback="Mind the fee")
    mei = visitor("mei")
    page = mei.read(request["url"])
    assert page.index("Mind the fee") < page.index("Your answer")
    assert "recorded, but not your approval" in words(mei.answer(request, f0="2"))


def test_a_hand_over_takes_the_one_note_and_brings_no_grant(world, visitor):
    world.start(
        people=with_deputy("mei", "otto"), rules=[{"name": "all", "grants": {"max": "1h"}, "steps": STEPS}]
    )
    request, mei = world.submit(), visitor("mei")
    page = mei.get(request["url"]).text
    assert "Approve for a while" in page and re.findall('<textarea id="([^"]+)', page) == [
        "comment.text",
        "feedback",
    ]
    mei.answer(request, "hand-over", feedback="On the road", **{"hand-over.to": "otto"})
    page = visitor("otto").read(request["url"])
    assert page.index("On the road") < page.index("Your answer") and "Approve for a while" not in page


def test_an_absence_shows_everywhere_and_warns_when_nobody_stands_in(world, visitor):
    world.start(people=with_deputy("mei", "otto"))
    mei, otto = visitor("mei"), visitor("otto")
    assert "otto is asked instead" in words(mei.submit("/away", until="3d"))
    assert "Nobody now stands in for mei" in words(otto.submit("/away", until="1d"))
    assert "otto cannot stand in now" in mei.read("/away") and "asked instead" not in mei.read("/away")
    assert (
        "nobody is asked instead" in handraise("away", "2d", "--url", world.url, "--token", "mei-token").out
    )
    assert re.search("You are away until <time", mei.get("/tasks").text)
    assert "You are away" not in words(mei.submit("/away", back_now="yes", back="/tasks"))


@pytest.mark.parametrize("few", [0, 100], ids=["many closed", "few closed"])
def test_closed_requests_sort_by_their_decision_and_page_both_ways(world, visitor, monkeypatch, few):
    monkeypatch.setattr(inbox, "PAGE_SIZE", 2)
    monkeypatch.setattr(closed, "_FEW", few)
    monkeypatch.setattr(closed, "_PAGE", 2)
    world.start(
        rules=[{"name": "legal", "when": "action == 'sign'", "steps": [{"to": ["risk"]}]}, *BASE["rules"]]
    )
    requests = {name: world.submit(title=name) for name in "abcde"}
    for name in "dbeac":
        world.decide(requests[name])
        world.decide(world.submit(action="sign"), "lena")
    mei = visitor("mei")
    for first in ("/?view=closed", "/?view=closed&risk=high"):
        second = next_page(mei, first)
        third = next_page(mei, second)
        assert [titles(mei, each) for each in (first, second, third)] == [["c", "a"], ["e", "b"], ["d"]]
        before = [
            html.unescape(re.search(r'rel="prev" href="([^"]+)"', mei.get(each).text)[1])
            for each in (second, third)
        ]
        assert [titles(mei, each) for each in before] == [["c", "a"], ["e", "b"]]


def test_tasks_show_the_time_that_they_sort_by_and_own_up_to_hidden_requests(world, visitor):
    world.start(
        rules=[{"name": "legal", "when": "action == 'sign'", "steps": [{"to": ["risk"]}]}, *BASE["rules"]]
    )
    for task in ("old", "new"):
        world.submit(task=task)
        world.advance(minutes=1)
    world.submit(task="old", action="sign")
    world.call("POST", "/v1/tasks", body={"task": "old", "step": "Went on"})
    mei = visitor("mei")
    times = re.findall('datetime="([^"]+)"', mei.get("/tasks").text)
    assert titles(mei, "/tasks") == ["old", "new"] and times[0] > times[1]
    assert "not yours to see: 1" in mei.read("/task", agent="order-bot", id="old")
    assert "not yours to see" not in mei.read("/task", agent="order-bot", id="new")


def test_lift_lists_every_approval_that_the_agent_could_use(world, visitor, monkeypatch):
    monkeypatch.setattr(operations, "_MOST_HELD", 2)
    world.start()
    claimed, early, *late = (world.submit(title=name) for name in "abcd")
    for each in (claimed, early, world.submit("other-bot")):
        world.decide(each)
    world.call("POST", f"/v1/requests/{claimed['id']}/claim")
    switch(world.commands, ADMIN, "web", "order-bot", on=True)
    for each in late:
        world.decide(each)
    ada, lift = visitor("ada"), "/operations/lift?agent=order-bot"
    assert "included: 3" in ada.read(lift)
    for first in (lift, "/operations"):
        assert titles(ada, first) + titles(ada, next_page(ada, first)) == ["d", "c", "b"]


def test_second_thoughts_say_what_else_they_end_and_a_failed_undo_is_red(world, visitor):
    world.start(rules=[{"name": "all", "grants": {"max": "1h"}, "steps": STEPS}])
    world.decide(world.submit(), grant="30m")
    use, mei = world.submit(undo_for=600), visitor("mei")
    assert "also ends its grant" in mei.read(use["url"])
    assert "Its grant has ended too" in words(mei.answer(use, "undo"))
    world.call("POST", f"/v1/requests/{use['id']}/claim", body={"purpose": "undo"})
    world.call("POST", f"/v1/requests/{use['id']}/result", body={"ok": False, "purpose": "undo"})
    assert 'class="tag no">Undo failed' in mei.get(use["url"]).text


def test_taking_back_what_a_learned_rule_allowed_says_that_the_rule_ends(world, visitor):
    world.start(learning={"same_answers": 2})
    asking = {"kind": "choose", "title": "Busy?", "options": ["Retry", "Quit"], "risk": "low", "task": "t"}
    for _ in range(2):
        world.decide(world.submit(**asking), verdict="answer", choice="Retry")
    world.run_periodic_jobs()
    (proposal,) = eventually(lambda: world.call("GET", "/v1/requests?mine=true", "ada").json()["items"])
    world.decide(proposal, "ada")
    use, ada = world.submit(**asking), visitor("ada")
    assert "also revokes the learned rule" in ada.read(use["url"])
    assert "learned rule that let it through no longer applies" in words(ada.answer(use, "revoke"))
    assert world.submit(**asking)["status"] == "pending"


def test_an_attachment_can_be_searched_and_downloaded_and_bullets_are_no_diff(world, visitor):
    text = f"- key {TOKEN}\r\n" + "- a bullet\r\n" * 9000 + "- the <Needle>\r\n"
    request = world.start().submit(args={"text": attachment_digest(text)}, attachment=text)
    mei = visitor("mei")
    assert 'class="removed"' not in mei.get(request["url"]).text
    found = mei.get(request["url"], params={"find": "<needle"}).text
    assert "<mark>&lt;Needle</mark>" in found
    there = html.unescape(re.search(r'href="([^"]+)#found"', found)[1])
    assert 'id="found">- the &lt;Needle&gt;' in mei.get(there).text
    assert "Nothing matches" in mei.read(request["url"], find=TOKEN[8:20])
    link = personal_link(world.commands.setup, request["id"], "mei")
    for client, page in ((mei, request["url"]), (visitor(), link)):
        assert client.get(f"{page}/attachment").text == text.replace(TOKEN, "••••")
    assert visitor("otto").get(f"{request['url']}/attachment").status_code == 404


def test_an_edit_keeps_the_line_ends(world, visitor):
    world.start()
    mei = visitor("mei")
    for before, after in {
        "a\r\nb\r\nc": "a\r\nB\r\nc",
        "a\nb\r\nc": "a\nB\r\nc",
        "a\nb\nc": "a\nB\nc",
    }.items():
        request = world.submit(args={"text": before}, editable=["text"])
        mei.answer(request, f0="a\r\nB\r\nc")
        assert world.case(request).args == {"text": after}


def test_no_page_shows_a_destinations_key(world, smtp, visitor):
    smtp.unknown.add("omar@example.com")
    request = world.start().submit()
    world.decide(request)
    ada = visitor("ada")
    ada.answer(request, "revoke")
    eventually(lambda: ada.read(request["url"]).count("Delivered to mei (email)") > 0)
    assert "email:@" not in ada.read(request["url"]) + ada.read("/operations")


def test_a_brief_list_leaves_out_what_may_be_large(world):
    world.start().submit(args={"script": "x " * 50_000}, reasoning="y " * 1000)
    whole, brief = (world.call("GET", f"/v1/requests?brief={each}", "mei") for each in ("false", "true"))
    (item,) = brief.json()["items"]
    assert len(brief.content) < 1500 < 200_000 < len(whole.content)
    assert (item["request"]["title"], item["waiting_for"]) == ("Refund order 8812?", ["mei", "omar"])
