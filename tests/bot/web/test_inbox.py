import html
import re
import threading

from handraise.bot.web.search import history
from handraise.store.requests.cases import read_cases
from handraise.store.requests.lookup import all_cases
from tests.bot.web.browsing import picture, words
from tests.fakes.waiting import eventually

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
    assert titles(mei) == titles(mei, view="open") == ["late", "Small one"]
    assert titles(audra, view="open", order="newest") == ["contract", "Small one", "late"]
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
    older = html.unescape(re.search(r'rel="next" href="([^"]+)"', mei.get("/?risk=low&order=newest").text)[1])
    assert titles(mei, risk="low", order="newest") + titles(mei, older) == [
        f"n{number}" for number in range(53, 0, -1)
    ]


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
    offered = re.findall(r'name="pick" value="([^"]+)"', mei.get("/?order=newest").text)
    assert offered == [f"{each['id']}:1" for each in (edited, taken, plain)]
    world.decide(taken, "omar", "reject")
    world.decide(edited, "omar", args={"amount": 999})
    page = words(mei.submit("/bulk", verdict="yes", pick=offered + [f"{each['id']}:1" for each in barred]))
    for text in ("1 of 10 went ahead", "Rejected by omar", "changed after you saw it"):
        assert text in page
    assert "Not for finance" not in page
    assert world.case(plain).status == "approved"
    assert all(world.case(each).is_open for each in (edited, *barred))
    assert "1 of 10" not in mei.read("/")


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


def next_page(client, path="/"):
    return html.unescape(re.search(r'rel="next" href="([^"]+)"', client.get(path).text)[1])


def test_the_most_urgent_comes_first_and_no_page_skips_or_lies(world, visitor):
    pair = {"name": "pair", "when": "action == 'pair'", "approvals": 2, "steps": [{"to": ["finance"]}]}
    world.start(rules=[pair, *world.config["rules"]])
    plain = [world.submit(title=f"n{number}", timeout=9000 + number) for number in range(49)]
    world.submit(title="soon", timeout=600, action="pair")
    world.submit(title="critical", risk="critical", timeout=90_000)
    mei = visitor("mei")
    assert titles(mei)[:3] == ["critical", "soon", "n0"] and titles(mei, order="oldest")[0] == "n0"
    assert all(text in mei.read("/") for text in ("1–50 of 51", "Needs 2", "Due 20"))
    second = next_page(mei)
    world.decide(plain[0])
    assert titles(mei, second) == ["n48"]
    world.decide(plain[-1])
    assert "On earlier pages: 49" in mei.read(second) and "Nothing is waiting" not in mei.read(second)
    assert "<option >other-bot" in mei.get("/").text


def test_a_bulk_result_does_not_call_approved_what_did_not_go_ahead(world, visitor):
    pair = {"name": "pair", "when": "action == 'pair'", "approvals": 2, "steps": [{"to": ["finance"]}]}
    world.start(rules=[pair, *world.config["rules"]])
    requests = [world.submit(title="Two", action="pair"), world.submit("other-bot", title="Stopped")]
    visitor("ada").submit("/operations/stop", agent="other-bot", state="on")
    page = words(visitor("mei").submit("/bulk", verdict="yes", pick=[f"{each['id']}:1" for each in requests]))
    for text in ("0 of 2 went ahead", "Two — Your approval is counted", "Stopped — Approved, but held back"):
        assert text in page


def test_search_finds_what_is_shown_in_every_view_and_the_archive(world, visitor):
    people = world.config["people"] | {"omar": world.config["people"]["omar"] | {"name": "Omar Haddad"}}
    world.start(
        retention="1h", people=people, actions={"refund": {"amount": {"label": "Sum", "unit": "CNY"}}}
    )
    old = world.submit(title="old", args={"order": 8812, "amount": 1200, "token": TOKEN})
    world.decide(old, "omar", "reject")
    world.advance(hours=2)
    assert not read_cases(world.commands.store, [old["id"]])
    mei, otto = visitor("mei"), visitor("otto")

    def found(query, view="closed", client=mei):
        eventually(lambda: "still being read" not in client.read("/", view=view, q=query))
        return titles(client, view=view, q=query)

    for query in ("haddad", "1,200", "#8812", "REJECTED", "已拒绝", "sum cny", old["id"]):
        assert found(query) == ["old"], query
    assert (
        found(old["id"][8:14]) == found(TOKEN[10:30]) == found("approved") == found("old", client=otto) == []
    )
    new = world.submit(title="new", args={"amount": 1200})
    assert found("1,200", "mine") == found("haddad", "open", visitor("ada")) == ["new"]
    assert found(new["id"][8:14], "mine") == found("haddad", "mine") == []
    assert 'href="/?view=closed&amp;q=1%2C200"' in mei.get("/?q=1,200").text
    world.decide(new)
    assert found("1200") == ["new", "old"]
    world.call("POST", f"/v1/requests/{new['id']}/claim")
    world.call("POST", f"/v1/requests/{new['id']}/result", body={"ok": False, "detail": "bank down"})
    world.advance(hours=2)
    assert found("bank down") == ["new"]
    world.configure(people=people | {"omar": people["omar"] | {"name": "Omar Nasser"}})
    (world.commands.setup.data_dir / "search-v2.sqlite").unlink()
    assert found("nasser") == ["old"]


def test_a_search_that_has_not_read_everything_says_so(world, visitor, monkeypatch):
    world.start().decide(world.submit())
    go_on = threading.Event()
    monkeypatch.setattr(history, "_WAIT_SECONDS", 0.01)
    monkeypatch.setattr(history, "all_cases", lambda *given: go_on.wait(60) and all_cases(*given))
    mei = visitor("mei")
    page = mei.read("/", view="closed", q="8812")
    assert "only a part" in page and "Nothing matches" not in page
    go_on.set()
    eventually(lambda: titles(mei, view="closed", q="8812"))


def test_the_list_of_tasks_holds_those_that_one_may_see(world, visitor):
    world.start().submit(task="a", goal="Settle a complaint")
    world.call("POST", "/v1/tasks", body={"task": "b", "goal": "Tidy up"})
    assert titles(visitor("audra"), "/tasks") == ["Tidy up", "Settle a complaint"]
    assert titles(visitor("mei"), "/tasks") == ["Settle a complaint"] and not titles(
        visitor("otto"), "/tasks"
    )
