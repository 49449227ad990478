import html
import re

from tests.bot.web.browsing import picture, words

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def titles(client, path="/", **query):
    return re.findall(r'class="row-title"[^>]*>([^<]*)', client.get(path, params=query or None).text)


def test_views_filters_and_search(world, visitor):
    legal = {"name": "legal", "when": "action == 'sign'", "steps": [{"to": ["risk"]}]}
    world.start(rules=[legal, *world.config["rules"]])
    world.decide(world.submit(title="done"))
    world.submit(title="late", timeout=5, args={"buyer": "李梅", "command": f"push {TOKEN}"})
    world.submit("other-bot", title="Small one", risk="low")
    world.submit(title="contract", action="sign")
    world.advance(seconds=10)
    mei, audra = visitor("mei"), visitor("audra")
    assert titles(mei) == titles(mei, view="open") == ["Small one", "late"]
    assert titles(audra, view="open") == ["contract", "Small one", "late"]
    assert "Nothing is waiting for you" in audra.read("/")
    assert (titles(mei, view="paused"), titles(mei, view="closed")) == (["late"], ["done"])
    assert (
        titles(mei, agent="other-bot")
        == titles(mei, risk="low")
        == titles(mei, q="ＯＮＥ small")
        == ["Small one"]
    )
    assert titles(mei, q="李梅") == ["late"]
    assert titles(mei, q=TOKEN[10:30]) == titles(mei, q="contract", view="open") == []
    assert mei.get("/", params={"view": "nope"}).status_code == 422


def test_paging_keeps_the_filter(world, visitor):
    world.start()
    for number in range(54):
        world.submit(title=f"n{number}", risk="low" if number else "high")
    mei = visitor("mei")
    older = html.unescape(re.search(r'rel="next" href="([^"]+)"', mei.get("/?risk=low").text)[1])
    assert titles(mei, risk="low") + titles(mei, older) == [f"n{number}" for number in range(53, 0, -1)]


def test_bulk_decides_only_what_the_list_showed_whole(world, visitor):
    pair = {"name": "pair", "when": "action == 'pair'", "approvals": 2, "steps": [{"to": ["finance"]}]}
    legal = {"name": "legal", "when": "action == 'sign'", "steps": [{"to": ["risk"]}]}
    world.start(rules=[pair, legal, *world.config["rules"]])
    plain, taken = world.submit(), world.submit()
    edited = world.submit(action="pair", args={"amount": 1}, editable=["amount"])
    barred = [
        world.submit(risk="critical"),
        world.submit(args={"command": "x" * 2000}),
        world.submit(args={"script": "x" * 20_000}),
        world.submit(args={f"key{number}": number for number in range(9)}),
        world.submit(screenshot=picture()),
        world.submit(kind="choose", options=["a", "b"]),
        world.submit(action="sign", title="Not for finance"),
    ]
    mei = visitor("mei")
    offered = re.findall(r'name="pick" value="([^"]+)"', mei.get("/").text)
    assert offered == [f"{each['id']}:1" for each in (edited, taken, plain)]
    world.decide(taken, "omar", "reject")
    world.decide(edited, "omar", args={"amount": 999})
    page = words(mei.submit("/bulk", verdict="yes", pick=offered + [f"{each['id']}:1" for each in barred]))
    for text in ("Answered 1 of 10", "Rejected by omar", "changed after you saw it"):
        assert text in page
    assert "Not for finance" not in page
    assert world.case(plain).status == "approved"
    assert all(world.case(each).is_open for each in (edited, *barred))
    assert "Answered 1 of 10" not in mei.read("/")


def test_a_row_names_the_action_that_bulk_would_approve(world, visitor):
    world.start().submit(action="drop_table", title="Tidy up?")
    assert "drop_table" in visitor("mei").read("/")


def test_a_task_does_not_claim_to_have_asked_nothing_once_its_requests_are_archived(world, visitor):
    world.start(retention="1h").decide(world.submit(task="t"))
    world.advance(hours=2)
    page = visitor("audra").read("/task", agent="order-bot", id="t")
    assert "asked nothing" not in page and "archived" in page


def test_the_language_follows_the_choice_then_the_person_then_the_browser(world, visitor):
    world.start(people=world.config["people"] | {"omar": {"locale": "zh-CN"}})
    mei = visitor("mei", headers={"Accept-Language": "fr, zh-CN;q=0.8, en;q=0.5"})
    assert "待我处理" in mei.read("/")
    omar = visitor("omar", headers={"Accept-Language": "en"})
    assert "待我处理" in omar.read("/")
    assert "For me" in words(omar.submit("/preferences", language="en"))
