"""In a real browser, with the mouse: nothing is approved that she did not see or type."""

import re

from playwright.sync_api import expect

from handraise.bot.commands.stop_switch import switch
from tests.bot.web.browsing import PHONE, button, press, sign_in
from tests.commands import ADMIN
from tests.fakes.waiting import eventually

REFUND = {"args": {"order": "8812", "amount": 12000}, "editable": ["amount"]}
STEPS = [{"to": ["finance"]}]


def path_of(request):
    return f"/requests/{request['id']}"


def test_an_edit_outlives_signing_in_again_in_a_new_tab_but_not_signing_out(world, new_page):
    request = world.start().submit(
        args={"amount": 12000, "password": "hunter2"}, editable=["amount", "password"]
    )
    page = sign_in(new_page(), world, "mei", path := path_of(request))
    page.get_by_label("amount").fill("1200")
    page.get_by_label("password").fill("correct-horse")
    assert "horse" not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")
    page.context.clear_cookies()
    tab = sign_in(page.context.new_page(), world, "mei", path)
    page.close()
    expect(tab.get_by_label("amount")).to_have_value("1200")
    press(button(tab, "Approve with changes"))
    expect(tab.get_by_label("password")).to_be_focused()
    assert world.case(request).is_open
    press(button(tab, "Approve with changes"))
    expect(tab.locator("#banner")).to_contain_text("Approved by mei")
    assert world.case(request).args["amount"] == 1200
    tab.goto(world.submit(**REFUND)["url"])
    tab.get_by_label("Note").fill("Private")
    tab.locator(".account summary").click()
    button(tab, "Sign out").click()
    tab.wait_for_url("**/sign-in*")
    assert "Private" not in tab.evaluate("JSON.stringify([localStorage, sessionStorage])")


def test_the_queue_does_not_approve_an_amount_that_she_has_typed_over(world, new_page):
    edited, other = (world.start().submit(title="Edited", **REFUND), world.submit(title="Other", **REFUND))
    page = sign_in(new_page(), world, "mei")
    press(page.get_by_label("Select: Edited"))
    tab = page.context.new_page()
    tab.goto(edited["url"])
    tab.get_by_label("amount").fill("1200")
    tab.close()
    expect(page.locator("#result")).to_contain_text("Edited — Your changes are not sent yet")
    page.reload()
    expect(page.locator(".unsent:visible")).to_have_count(1)
    page.keyboard.press("*")
    button(page, "Approve selected").press("Enter")
    expect(page.locator("#result")).to_contain_text("You approved 1.")
    assert (world.case(edited).status, world.case(other).status) == ("pending", "approved")


def test_she_can_reject_during_a_colleagues_grace_and_keeps_what_she_typed(world, new_page):
    request = world.start(rules=[{"name": "all", "grace": "5m", "steps": STEPS}]).submit(**REFUND)
    page = sign_in(new_page(PHONE), world, "mei", path_of(request))
    page.get_by_label("amount").fill("1200")
    page.get_by_label("Note").fill("Too much")
    world.decide(request, "omar")
    expect(page.get_by_label("amount")).to_have_count(0)
    expect(page.get_by_label("Note")).to_have_value("Too much")
    page.get_by_label("Note").fill("Far too much")
    assert '"1200"' in page.evaluate("Object.values(localStorage).join()")
    button(page, "Reject").press("Enter")
    expect(page.locator("#banner")).to_contain_text("Rejected by mei")
    assert world.case(request).decision.feedback == "Far too much"


def test_a_note_is_sent_once_and_a_grace_counts_down_in_the_readers_zone(world, new_page):
    request = world.start(rules=[{"name": "all", "grace": "5m", "steps": STEPS}]).submit()
    page = sign_in(new_page(timezone_id="Asia/Kolkata", locale="en-US"), world, "mei", path_of(request))
    page.get_by_label("Note").fill("Looks right")
    press(button(page, "Approve"))
    expect(left := page.locator("#banner time")).to_have_text(
        re.compile(r"^\w+ \d+, \d{4}, .* \(0\d:\d\d left\)$")
    )
    assert left.get_attribute("title").endswith("GMT+5:30")
    expect(left).not_to_have_text(left.text_content())
    expect(page.get_by_label("Second thoughts?")).to_have_value("")
    page.get_by_label("Second thoughts?").fill("Wrong order")
    press(button(page, "Take back"))
    expect(page.get_by_label("Note")).to_have_value("")
    press(button(page, "Reject"))
    expect(page.locator("#banner")).to_contain_text("Rejected by mei")
    assert world.case(request).decision.feedback == "mei: Wrong order"


def test_every_tick_is_accounted_for_and_a_note_stays_with_its_rows(world, new_page):
    world.start()
    first, second, *rest = (world.submit(title=f"Order {number}") for number in range(5))
    page = sign_in(new_page(), world, "mei")
    press(page.get_by_label("Select: Order 0"))
    page.get_by_label("Note for all of them").fill("Only for the first")
    world.decide(first, "omar")
    expect(page.locator("#result")).to_contain_text("Order 0 — Approved by omar")
    page.keyboard.press("*")
    world.decide(second, "omar", "reject")
    expect(page.get_by_text("3 selected · 1 closed or changed meanwhile")).to_be_visible()
    page.keyboard.press("g")
    expect(page.locator(".row")).to_have_count(3)
    button(page, "Approve selected").press("Enter")
    expect(result := page.locator("#result .warn")).to_contain_text("3 of 4 went ahead")
    assert [(world.case(each).status, world.case(each).decision.feedback) for each in rest] == [
        ("approved", None)
    ] * 3
    press(page.get_by_role("link", name="Order 1 — Rejected by omar"))
    page.wait_for_url(second["url"])
    page.go_back()
    expect(result).to_contain_text("3 of 4 went ahead")


def test_a_row_grows_when_the_phone_is_turned_and_not_from_under_the_pointer(world, new_page):
    world.start(rules=[{"name": "all", "grace": "5m", "steps": STEPS}])
    args = {
        "customer": "Müller & Söhne GmbH, Hamburg",
        "reason": "lost in transit, says the carrier",
        "amount": 98000,
    }
    first, *_, last = (world.submit(title=f"Order {number}", args=args) for number in range(4))
    page = sign_in(new_page({"width": 800, "height": 390}), world, "mei")
    world.decide(last, "omar")
    expect(page.locator(f"#{last['id']}")).to_contain_text("left)")
    page.set_viewport_size(PHONE)
    assert page.evaluate(
        "[...document.querySelectorAll('.row')].every(row => row.scrollHeight <= row.clientHeight)"
    )
    row, pick = page.locator(f"#{first['id']}"), page.get_by_label("Select: Order 1")
    pick.hover()
    height, place = row.bounding_box()["height"], pick.bounding_box()["y"]
    world.decide(first, "omar")
    expect(row).to_contain_text("left)")
    assert row.bounding_box()["height"] > height and abs(pick.bounding_box()["y"] - place) <= 1


def test_end_grant_and_take_back_can_be_clicked_in_their_lists(world, new_page):
    world.start(rules=[{"name": "all", "grants": {"max": "1h"}, "steps": STEPS}])
    world.decide(granted := world.submit(), grant="30m")
    page = sign_in(new_page(), world, "ada", "/grants")
    press(button(page, "End grant"))
    eventually(lambda: world.case(granted).grant.end)
    assert world.submit()["status"] == "pending"
    switch(world.commands, ADMIN, "web", "*", on=True)
    page.wait_for_url("**/grants/*")
    page.goto(f"{world.url}/operations/lift?agent=*")
    expect(page.get_by_text("from before the stop included: 1")).to_be_visible()
    press(page.get_by_role("button", name="Take back"))
    expect(page.get_by_text("from before the stop included: 0")).to_be_visible()
    assert world.case(granted).status == "cancelled"


def test_new_leads_to_its_request_and_the_keys_keep_her_place(world, new_page):
    stages = [{"name": "first", "steps": [{"to": ["risk"]}]}, {"name": "second", "steps": STEPS}]
    world.start(
        rules=[{"name": "staged", "when": "action == 'sign'", "stages": stages}, *world.config["rules"]]
    )
    staged = world.submit(action="sign", title="From the first stage", risk="low")
    for number in range(52):
        world.submit(title=f"Order {number}")
    page = sign_in(new_page(), world, "mei")
    press(page.get_by_label("Select: Order 40"))
    world.decide(staged, "lena")
    expect(button(page, "1 new")).to_be_in_viewport()
    press(button(page, "1 new"))
    expect(arrived := page.get_by_role("link", name="From the first stage")).to_be_focused()
    expect(arrived).to_be_in_viewport()
    expect(page.get_by_label("Select: Order 40")).to_be_checked()

    page.get_by_label("Risk").focus()
    page.evaluate("window.sameDocument = true")
    for _ in range(3):
        page.keyboard.press("ArrowDown")
    expect(button(page, "Filter")).to_be_visible()
    assert page.evaluate("window.sameDocument")
    page.keyboard.press("Enter")
    page.wait_for_url("**risk=high*")
    page.get_by_role("link", name="Next page").click()
    page.wait_for_url("**cursor=*")
    second_page = page.url
    page.keyboard.type("jxn")
    page.keyboard.press("Escape")
    page.keyboard.press("j")
    expect(page.get_by_role("link", name="Order 51")).to_be_focused()
    page.keyboard.press("Enter")
    page.wait_for_url("**/requests/*")
    page.keyboard.press("u")
    page.wait_for_url(second_page)
    expect(page.get_by_label("Select: Order 50")).to_be_checked()
    page.get_by_role("link", name="Previous page").click()
    expect(page.get_by_text("1–50 of 52")).to_be_visible()


def test_a_plans_edits_and_strikes_outlive_signing_in_again(world, new_page):
    items = [{"action": "refund", "title": f"Order {number}", **REFUND} for number in range(2)]
    plan = world.start().call("POST", "/v1/plans", body={"title": "Clean-up", "items": items}).json()
    page = sign_in(new_page(), world, "mei", path := f"/plans/{plan['id']}")
    page.get_by_label("1. amount").fill("1200")
    page.get_by_label("Strike out: 2").check()
    page.context.clear_cookies()
    tab = sign_in(page.context.new_page(), world, "mei", path)
    with tab.expect_navigation():  # Closing the browser in the middle of one can hang.
        press(button(tab, "Approve 1, reject 1"))
    eventually(lambda: world.case(plan["items"][1]).status == "rejected")
    assert (
        eventually(lambda: world.case(plan["items"][0]).decision)
        and world.case(plan["items"][0]).args["amount"] == 1200
    )
