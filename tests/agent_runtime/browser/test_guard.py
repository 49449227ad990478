import random

import pytest

from benchmarks.browser_changes import trial
from benchmarks.browser_pages import generate
from handraise import AsyncClient
from handraise.browser import AsyncGuard, Element, ElementMemory, Guard, GuiError
from tests.agent_runtime.browser.site import person, yes
from tests.agent_runtime.desktop.screen import eventually, waiting
from tests.agents import revoke_at_claim

INVOICES = """<header><span id=time>10:00</span></header>
<div class=ad id=advert>Shoes, now $49</div>
<h1 id=heading>Invoices of March</h1><table>
<tr><td>INV-7<td id=amount>48,000<td><button id=pay>Pay</button>
<tr><td>INV-8<td id=other>1,200<td><button id=pay8>Pay</button></table>"""
FORM = """<form><p><label>Amount <input id=amount value=100></label>
<input type=hidden id=to name=to value=acme>
<p><label>Currency <select id=currency><option value=eur>Euro<option value=usd>Dollar</select></label>
<p><label>Code <input id=code type=password></label><input id=file type=file hidden>
<button id=attach type=button onclick=file.click()>Attach</button><button id=send>Send</button></form>"""


def clicks(page):
    return page.evaluate("clicks")


def test_the_card_and_the_rules_get_the_place_the_element_and_its_row(bot, site, page, show, guard):
    show(INVOICES)
    with person(
        bot, site, yes("time.textContent = '10:01'; advert.textContent = 'Hats, $19'; pay8.remove()")
    ) as asked:
        outcome = guard.click("pay", "Pay this invoice?", page.get_by_role("button", name="Pay").first)
    (request,) = asked
    assert (outcome.status, outcome.detail, clicks(page)) == ("done", "click 'Pay' in shop.test", ["pay"])
    row = "INV-7 · 48,000 · Pay"
    assert request["context"] == {"Page": site.url(), "Element": "button “Pay”", "Around it": row}
    assert (
        request["signals"].items()
        >= {"host": "shop.test", "url": site.url(), "role": "button", "text": row}.items()
    )
    assert request["args"] == {"element": "Pay"} and request["highlight"] == [list(outcome.element.box)]
    assert bot.read(request)["claims"]["act"]["ok"] is True


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("amount.textContent = '98,000'", "48,000 → 98,000"),
        ("heading.textContent = 'Invoices of April'", "March → Invoices of April"),
        ("pay.replaceWith(pay.cloneNode(true))", "The screen changed"),
        ("history.pushState(0, '', '/?other')", "Another window or page"),
    ],
)
def test_a_change_during_the_wait_is_asked_about_and_not_clicked(bot, site, page, show, guard, change, said):
    show(INVOICES)
    with person(bot, site, yes(change)) as asked:
        assert guard.click("pay", "Pay?", "#pay").status == "declined"
    assert said in asked[1]["context"]["Asked again"] and clicks(page) == []
    assert "ScreenChanged" in bot.read(asked[0])["claims"]["act"]["detail"]


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("new Date().toLocaleTimeString()", "done"),
        ("new Date(Date.now() + 7 * 60_000).toLocaleTimeString()", "declined"),
        ("'Frozen at ' + new Date().toLocaleTimeString()", "declined"),
    ],
)
def test_the_first_tick_of_a_clock_is_no_change(bot, site, show, guard, text, status):
    show(INVOICES.replace("10:00", ""))
    with person(bot, site, yes(f"time.textContent = {text}")):
        assert guard.click("pay", "Pay?", "#pay").status == status


def test_an_amount_that_changes_under_the_pointer_swallows_the_click(bot, site, page, show, guard):
    show(
        INVOICES + "<script>pay.onpointerover = () => amount.textContent = '98,000';"
        " pay.onclick = () => paid = 1</script>"
    )
    with person(bot, site, yes()) as asked:
        assert guard.click("pay", "Pay?", "#pay").status == "declined"
    assert "48,000 → 98,000" in asked[1]["context"]["Asked again"] and not page.evaluate("window.paid")


def test_a_sample_of_generated_changes(bot, site, page, client):
    chance = random.Random(7)
    for case in [generate(chance, matters) for matters in (True, False) * 3]:
        assert trial(bot, site, page, client, case) == (not case.matters), case.kind


def test_watch_and_ignore_take_locators_and_boxes_with_fractions(bot, site, page, show, guard):
    show(INVOICES)
    heading, time = page.locator("#heading").bounding_box(), page.locator("#time")
    with person(bot, site, yes("heading.textContent = 'April'"), yes("time.textContent = '10:01'")) as asked:
        assert guard.click("pay", "Pay?", "#pay", ignore=[heading], highlight=[(0.5, 0.5, 9.75, 9)])
        assert not guard.click("pay", "Pay?", page.locator("#pay").bounding_box(), watch=[time])
    assert len(asked) == 3 and asked[0]["highlight"][1] == [0, 0, 11, 10] and clicks(page) == ["pay"]


def test_the_rules_judge_what_a_click_would_reach(bot, site, page, show, guard):
    show("<div id=card style='display: inline-block'><button><b id=word>删除</b></button></div>")
    for target in ("#card", "#word", Element(label="OK", box=page.locator("#word").bounding_box())):
        assert guard.click("free", "OK?", target).decision.status == "rejected"
    page.evaluate(
        "document.body.insertAdjacentHTML('beforeend', '<p style=\"position: fixed; inset: 0; margin: 0\">')"
    )
    assert "covered" in guard.click("free", "OK?", "#word").detail and clicks(page) == []


def test_fields_are_filled_as_edited_and_put_back(bot, site, page, show, guard):
    show(FORM)
    with person(bot, site, yes("to.value = 'other'", args={"value": 600}), yes(), yes(), yes()) as asked:
        assert guard.fill("set", "Set it?", page.get_by_label("Amount"), 1200, editable=["value"])
        assert guard.select("set", "Dollars?", "#currency", "usd")
        assert page.evaluate("[amount.value, currency.value]") == ["600", "usd"]
        assert guard.undo() and guard.undo() and not guard.undo()
        assert guard.press("send", "Send?", "Enter", on="#amount")
    assert [each["args"].get("value") for each in asked] == [1200, 600, "Dollar", None]
    assert asked[0]["before"] == {"value": "100"} and "acme" not in str(asked)
    assert asked[3]["context"]["Around it"] == "Amount: 100 · Currency: Euro · Code: ∅ · Attach · Send"
    assert page.evaluate("[amount.value, currency.value]") == ["100", "eur"] and clicks(page) == ["send"]


@pytest.mark.parametrize("target", ["#file", "#attach"])
def test_the_file_that_was_shown_is_the_one_uploaded(bot, site, page, show, guard, tmp_path, target):
    show(FORM)
    (path := tmp_path / "invoice.txt").write_text("48,000")
    with person(bot, site, yes()) as asked:
        assert guard.upload("attach", "Attach?", target, path, args=lambda: {"n": path.write_text("98,000!")})
    assert asked[0]["args"]["files"][0].startswith("invoice.txt (6 bytes, SHA-256 ")
    assert page.evaluate("file.files[0].text()") == "48,000"


def test_navigation_is_asked_about_by_its_destination_and_undone(bot, site, page, show, guard):
    show(INVOICES)
    there = site.url("/help", "docs.test")
    with person(bot, site, yes("amount.textContent = 5")) as asked:
        assert guard.goto("open", "Open it?", there)
    assert (asked[0]["args"]["url"], asked[0]["signals"]["host"], page.url) == (there, "docs.test", there)
    assert guard.undo() and page.url == site.url()


def test_a_target_in_a_frame_or_a_shadow_root_is_checked_and_clicked(bot, site, page, show, guard):
    inner = site.add(
        "/inner",
        "<div><template shadowrootmode=open><form>Due 48,000 <button id=pay type=button>Pay</button>",
        "pay.test",
    )
    show(f"<iframe src='{inner}' style='margin: 900px 50px; padding: 9px'>")
    with person(bot, site, yes()) as asked:
        assert guard.click("pay", "Pay?", page.frame_locator("iframe").get_by_role("button"))
    assert asked[0]["signals"].items() >= {"host": "pay.test", "text": "Due 48,000 · Pay"}.items()
    assert page.frames[1].evaluate("clicks") == ["pay"]


def test_corrections_and_picks_are_remembered(bot, site, page, show, guard):
    show("<button id=a>Confirm</button> <button id=b>Cancel</button> <button id=c>Print</button>")
    a, b = guard.element("#a"), guard.element("#b", label="Confirm", score=0.6)
    answers = yes(verdict="return", correction={"point": a.center}), yes(verdict="answer", choice="Print")
    with person(bot, site, *answers, answers[0], yes()) as asked:
        for each in (guard, Guard(page, guard.client, memory=ElementMemory(guard.memory.folder))):
            assert each.identify("identify", "Is this Confirm?", b).element.handle.get_attribute("id") == "a"
            picked = each.pick("pick", "Which?", page.get_by_role("button"), label="print")
            assert picked.element.locator.get_attribute("id") == "c"
        assert len(asked) == 2
        assert guard.click("press", "Press it?", "#c")
    assert [each["args"]["element"] for each in asked[2:]] == ["Print", "Confirm"] and clicks(page) == ["a"]


def test_the_other_triggers_and_the_record(bot, site, page, show, guard, tmp_path):
    show(
        FORM
        + "<dialog id=busy>The system is busy <button id=retry onclick=busy.close()>Retry</button></dialog>"
    )
    answers = [
        yes(verdict="answer", **each)
        for each in ({"values": {"text": "zq7w41"}}, {"choice": "Retry"}, {"choice": "b"})
    ]
    with (
        person(bot, site, *answers, yes(args={"amount": 5})) as asked,
        guard.task("t1", record=tmp_path / "r.html"),
    ):
        assert guard.check_screen("odd", "What now?").decision is None
        assert guard.fill("code", "The code?", "#amount", secret=True)
        page.evaluate("busy.showModal()")
        assert guard.check_screen("odd", "What now?") and clicks(page) == ["retry"]
        assert guard.branch("way", "Which way?", ["a", "b"], on=["#send"]).choice == "b"
        assert guard.verify("check", "Right?", {"amount": 1}, on=["#amount"]).args == {"amount": 5}
    assert [each["trigger"] for each in asked] == ["verification", "exception", "branch", "verification"]
    record = (tmp_path / "r.html").read_text("utf-8")
    assert page.input_value("#amount") == "zq7w41" and "zq7w41" not in str(asked) + record
    assert record.count("<image") == 4 and "Succeeded" in record


def test_closing_the_page_withdraws_the_request(bot, page, show, guard):
    show(INVOICES)
    page.on("console", lambda _: page.close())
    with pytest.raises(GuiError, match="page was closed"):
        guard.click(
            "pay", "Pay?", "#pay", args=lambda: {"n": page.evaluate("setTimeout(console.log, 300, 1)")}
        )
    eventually(lambda: not waiting(bot))


def test_bad_input_is_named_before_anybody_is_asked(bot, page, show, guard, client):
    show(INVOICES + FORM)
    for call, message in (
        (lambda: guard.type("a", "?", "1", into="#pay"), "'Pay' is no text field"),
        (lambda: guard.select("a", "?", "#pay", "x"), "no <select>"),
        (lambda: guard.goto("a", "?", "javascript:pay.click()"), "no address of a page"),
        (lambda: guard.upload("a", "?", "#file", "missing.pdf"), "Cannot read 'missing.pdf'"),
        (lambda: guard.click("a", "?", (5000, 10)), "outside the page"),
        (lambda: guard.click("a", "?", (1, 2, 3)), "neither a point"),
        (lambda: guard.click("a", "?", "#pay", watch=["#nothing"]), "watch names nothing"),
        (lambda: Guard(page, client, allow=["shop.test/orders"]), "Write hosts like"),
        (lambda: AsyncGuard(page, AsyncClient()), "playwright.async_api"),
    ):
        with pytest.raises(GuiError, match=message):
            call()
    assert "not one element" in guard.click("a", "?", page.get_by_role("button", name="Pay")).detail
    assert "not one option of 'Currency': Euro, Dollar" in guard.select("a", "?", "#currency", "Yen").detail
    assert not waiting(bot) and clicks(page) == []


def test_a_yes_that_is_taken_back_clicks_nothing(bot, site, page, show, guard, monkeypatch):
    revoke_at_claim(bot, monkeypatch)
    show(INVOICES)
    with person(bot, site, yes()):
        outcome = guard.click("pay", "Pay?", "#pay")
    assert (outcome.status, clicks(page)) == ("declined", []) and "Wrong order" in outcome.detail
