"""The pages in a real Chromium. Any script error, CSP violation or request to another host fails the test."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from handraise.bot.cards.links import personal_link
from handraise.bot.commands import stop_switch
from handraise.bot.directory.setup import Caller
from tests.bot.web.browsing import DESKTOP, PHONE, button, picture, sign_in
from tests.fakes.waiting import eventually
from tests.world import BASE

SIZES = pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
LOOKS = [(DESKTOP, {}), (PHONE, {"color_scheme": "dark", "locale": "zh-CN"})]
REFUND = {"args": {"order": "8812", "amount": 1200}, "editable": ["amount"]}
MARKUP = "\"'></textarea></title><img class=planted src=x onerror=alert(1)><b class=planted>{{7*7}}"
FORM = {"properties": {"code": {"type": "string", "writeOnly": True}, "gift": {"type": "boolean"}}}


@SIZES
def test_sign_in_by_oidc_then_watch_a_request_come_and_go(world, provider, new_page, size):
    page = new_page(size)
    page.goto(world.start().url)
    page.get_by_role("link", name="Continue with Example ID").click()
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
    page.evaluate("window.sameDocument = true")
    request = world.submit(**REFUND)
    expect(page.get_by_role("link", name="Refund order 8812?")).to_be_visible()
    expect(page).to_have_title("(1) For me · Handraise")
    world.decide(request, "omar")
    expect(page.get_by_text("Approved by omar")).to_be_visible()
    button(page, "Refresh").click()
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
    assert page.evaluate("window.sameDocument")
    world.configure(people={"omar": BASE["people"]["omar"]}, roles={"finance": ["omar"]})
    world.submit()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


@SIZES
def test_edit_and_approve_by_keyboard(world, new_page, size):
    newer, request = world.start().submit(), world.submit(**REFUND)
    page = sign_in(new_page(size), world, "mei")
    page.keyboard.type("jj")
    page.keyboard.press("Enter")
    page.wait_for_url(request["url"])
    page.keyboard.type("e1500")
    expect(button(page, "Approve with changes")).to_be_visible()
    page.keyboard.press("Enter")
    page.keyboard.press("Escape")
    page.keyboard.type("nWith postage")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#banner")).to_contain_text("Approved by mei · with changes")
    decision = world.read(request)["decision"]
    assert (decision["args"]["amount"], decision["feedback"]) == (1500, "With postage")
    page.wait_for_load_state()
    page.keyboard.press("j")
    page.wait_for_url(newer["url"])
    page.keyboard.press("r")
    expect(button(page, "Reject")).to_be_focused()
    assert world.case(newer).is_open


def test_control_enter_does_not_approve_from_reject_or_a_correction(world, new_page):
    request = world.start().submit(screenshot=picture())
    page = sign_in(new_page(), world, "mei", f"/requests/{request['id']}")
    page.get_by_text("The agent has the wrong element").click()
    page.evaluate(
        "sent = []; addEventListener('submit', e => (e.preventDefault(), sent.push(e.submitter.value)))"
    )
    for control in (button(page, "Reject"), page.locator("#label")):
        control.press("Control+Enter")
    assert "yes" not in page.evaluate("sent")
    page.locator("#feedback").press("Control+Enter")
    assert page.evaluate("sent.at(-1)") == "yes"


@SIZES
def test_decide_twenty_at_once(world, new_page, size):
    world.start()
    requests = [world.submit(args={"amount": amount}) for amount in range(20)]
    critical = world.submit(risk="critical")
    page = sign_in(new_page(size), world, "mei")
    page.get_by_label("Select all that are shown whole").check()
    latecomer = world.submit(title="Latecomer")
    button(page, "1 new").click()
    expect(page.get_by_role("link", name="Latecomer")).to_be_visible()
    expect(page.get_by_text("20 selected")).to_be_visible()
    button(page, "Approve selected").click()
    expect(page.get_by_text("You approved 20.")).to_be_visible()
    assert [[(e.by, e.via) for e in world.events(each, "decided")] for each in requests] == [
        [("mei", "web")]
    ] * 20
    assert world.case(critical).is_open and world.case(latecomer).is_open


@SIZES
def test_lose_a_race_and_be_told(world, new_page, size):
    request = world.start().submit()
    page = sign_in(new_page(size), world, "mei", f"/requests/{request['id']}")

    def omar_is_first(route):
        if route.request.method == "POST":
            world.decide(request, "omar", "reject")
        route.continue_()

    page.route(request["url"], omar_is_first)
    button(page, "Approve").click()
    expect(page.get_by_role("alert")).to_have_text("This is already closed. Rejected by omar.")
    expect(button(page, "Approve")).to_have_count(0)


def test_a_double_click_answers_once(world, new_page):
    request = world.start().submit()
    page = sign_in(new_page(), world, "mei", f"/requests/{request['id']}")
    # Hears each submit after the page has, and holds the page in place as a slow network would.
    page.evaluate("""() => {
        window.sent = [];
        addEventListener("submit", (event) => { sent.push(!event.defaultPrevented); event.preventDefault() });
    }""")
    button(page, "Approve").dblclick()
    assert page.evaluate("sent") == [True, False]


def test_an_open_inbox_says_when_it_is_cut_off_and_catches_up(world, new_page):
    page = sign_in(new_page(), world.start(), "mei")
    world.stop()
    expect(page.locator("#offline")).to_be_visible()
    world.start().submit()
    expect(page.get_by_role("link", name="Refund order 8812?")).to_be_visible()
    expect(page.locator("#offline")).to_be_hidden()


def test_an_edit_by_someone_else_never_slips_under_the_button(world, new_page):
    world.start(rules=[{"name": "pair", "approvals": 2, "steps": [{"to": ["finance"]}, {"to": ["risk"]}]}])
    request = world.submit(**REFUND)
    inbox = sign_in(new_page(), world, "mei")
    inbox.keyboard.type("jx")
    expect(inbox.get_by_text("1 selected")).to_be_visible()
    page = sign_in(new_page(), world, "mei", f"/requests/{request['id']}")
    page.get_by_label("Note").fill("Half written")
    world.advance(minutes=6)
    expect(page.get_by_text("Step 2: asked lena")).to_be_visible()
    expect(page.get_by_label("Note")).to_have_value("Half written")
    world.decide(request, "omar", args={"amount": 9000})
    expect(page.get_by_role("alert")).to_contain_text("Someone changed this request")
    expect(page.get_by_label("amount")).to_have_value("1200")
    expect(inbox.get_by_text("9000")).to_be_visible()
    expect(inbox.locator("[name=pick]")).to_have_count(0)
    page.wait_for_timeout(1000)
    button(page, "Approve").click()
    expect(page.get_by_label("amount")).to_have_value("9000")
    assert world.case(request).is_open


def test_without_scripts_an_untouched_form_approves_the_values_as_they_were(world, new_page):
    args = {
        "text": "\nline\r\nline ",
        "hidden": "a\u200bb",
        "password": "hunter2hunter2",
        "nested": {"list": [1, 2]},
        "flag": False,
        "nothing": None,
    }
    request = world.start().submit(args=args, editable=list(args))
    page = sign_in(new_page(java_script_enabled=False), world, "mei", f"/requests/{request['id']}")
    button(page, "Approve").click()
    expect(page.locator("#banner")).to_contain_text("Approved by mei")
    decision = world.read(request)["decision"]
    assert (decision["args"], decision["edited"]) == (args, False)


@SIZES
def test_a_picked_point_is_in_the_screenshots_own_pixels(world, new_page, size):
    request = world.start().submit(screenshot=picture(3200, 1600), highlight=[[10, 10, 50, 50]])
    page = sign_in(new_page(size), world, "mei", f"/requests/{request['id']}")
    page.keyboard.press("z")
    fitted = page.locator(".canvas").bounding_box()["width"]
    page.locator(".canvas").click()
    assert page.locator(".canvas").bounding_box()["width"] >= 2 * fitted
    button(page, "Zoom").click()
    page.keyboard.press("Escape")
    page.get_by_text("The agent has the wrong element").click()
    button(page, "Point at it").click()
    box = page.locator(".canvas").bounding_box()
    page.mouse.click(box["x"] + box["width"] * 0.75, box["y"] + box["height"] * 0.25)
    expect(page.locator(".preview .pin")).to_be_visible()
    expect(button(page, "Approve with your correction")).to_be_visible()
    button(page, "Send the correction").click()
    expect(page.locator("#banner")).to_contain_text("Sent back by mei")
    point = world.read(request)["decision"]["correction"]["point"]
    assert point == pytest.approx([2400, 400], abs=1.5 * 3200 / box["width"])


def test_a_mail_scanner_changes_nothing_and_a_phone_decides(world, smtp, new_page):
    request = world.start().submit(**REFUND, screenshot=picture(), task="t")
    link, before = smtp.expect_card("mei@example.com").link, world.case(request)
    scanner = new_page()
    assert scanner.request.head(link).ok
    for _ in range(2):
        scanner.goto(link)
    for each in scanner.locator("#answer button:visible").all():
        each.click()
    for submit in (
        "form.submit()",
        "(form.noValidate = true, form.querySelector('button[value=yes]').click())",
    ):
        with scanner.expect_navigation():
            scanner.locator("#answer").evaluate(f"form => {submit}")
        expect(scanner.get_by_role("alert")).to_contain_text("Tick the box")
    assert world.case(request) == before
    phone = new_page(PHONE, is_mobile=True, has_touch=True)
    phone.goto(link)
    phone.get_by_label("I am mei").tap()
    button(phone, "Approve").tap()
    expect(phone.locator("#banner")).to_contain_text("Approved by mei")


def test_markup_in_every_field_stays_text(world, new_page):
    def marked(name):
        return f"{name}{MARKUP}"

    texts = {name: marked(name) for name in ("title", "action", "reasoning", "goal", "task")}
    mappings = {name: {marked(f"{name} key"): marked(name)} for name in ("args", "context", "signals")}
    key = marked("args key")
    world.start(roles={"finance": ["mei"], "admin": ["mei"]})
    approval = world.submit(
        **texts, **mappings, before={key: marked("before")}, editable=[key], steps=[marked("step")]
    )
    choice = world.submit(
        kind="choose", options=[{"id": marked("id"), "label": marked("label")}, marked("option")]
    )
    fields = {
        marked("name"): {"type": "string", "description": marked("hint")},
        "size": {"enum": [marked("enum")], "title": marked("field")},
    }
    form = world.submit(
        kind="input", form={"properties": fields}, suggested={marked("name"): marked("suggested")}
    )
    withdrawn, failed = world.submit(), world.submit()
    world.call("POST", f"/v1/requests/{withdrawn['id']}/cancel", body={"reason": marked("reason")})
    world.decide(failed, feedback=marked("feedback"))
    world.call("POST", f"/v1/requests/{failed['id']}/claim")
    world.call("POST", f"/v1/requests/{failed['id']}/result", body={"ok": False, "detail": marked("result")})
    report = {"task": texts["task"], "step": marked("did"), "status": "running", "detail": marked("detail")}
    world.call("POST", "/v1/tasks", body=report)
    page = sign_in(new_page(), world, "mei", f"/requests/{approval['id']}")
    task = world.url + page.get_by_role("link", name=texts["task"]).get_attribute("href")
    on_request = [
        "title",
        "action",
        "reasoning",
        "goal",
        "args key",
        "args",
        "before",
        "context",
        "signals",
        "step",
    ]
    for url, names in {
        approval["url"]: on_request,
        personal_link(world.commands.setup, approval["id"], "mei"): on_request,
        choice["url"]: ["label", "option"],
        form["url"]: ["name", "hint", "enum", "field", "suggested"],
        withdrawn["url"]: ["reason"],
        failed["url"]: ["feedback", "result"],
        task: ["task", "goal", "did", "detail", "title"],
        f"{world.url}/": ["title", "args", "before"],
        f"{world.url}/?view=closed": ["result"],
        f"{world.url}/insights": ["title", "action"],
    }.items():
        page.goto(url)
        shown = page.locator("main").text_content()
        assert [name for name in names if marked(name) not in shown] == [], url
        assert page.locator(".planted").count() == 0, url


def test_times_are_the_viewers_and_the_theme_and_language_are_kept(world, new_page):
    request = world.start().submit()
    page = sign_in(
        new_page(timezone_id="Asia/Kolkata", locale="en-US"), world, "mei", f"/requests/{request['id']}"
    )
    assert page.locator("time").first.get_attribute("title").endswith("GMT+5:30")
    for name in ("Dark", "中文"):
        page.locator(".account summary").click()
        with page.expect_navigation():
            button(page, name).click()
    expect(button(page, "同意")).to_be_visible()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")


def assert_accessible(page, url):
    assert page.goto(url).ok, url
    violations = Axe().run(page).response["violations"]
    assert [(each["id"], each["nodes"][0]["html"]) for each in violations] == [], url
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"], url


@pytest.mark.parametrize(("size", "options"), LOOKS, ids=["desktop", "phone"])
def test_axe_finds_nothing_and_nothing_overflows(world, smtp, new_page, size, options):
    smtp.unknown.add("omar@example.com")
    world.start(roles=BASE["roles"] | {"admin": ["mei"]})
    full = world.submit(
        **REFUND, before={"amount": 5}, screenshot=picture(), task="t", steps=["Looked " + "x" * 200]
    )
    choice = world.submit(kind="choose", options=["a", "b"], suggested="a", risk="critical")
    form, closed = world.submit(kind="input", form=FORM), world.submit(confidence=0.9)
    world.decide(closed, verdict="reject", feedback="No")
    world.settle()
    page = new_page(size, **options)

    def check(url):
        assert_accessible(page, url if "://" in url else world.url + url)

    check("/sign-in")
    check(personal_link(world.commands.setup, full["id"], "mei"))
    sign_in(page, world, "mei")
    stop_switch.switch(world.commands, Caller("person", "mei"), "web", "order-bot", on=True)
    world.decide(world.submit())
    lists = (
        "/",
        "/?view=paused",
        "/?view=closed&q=refund",
        "/tasks",
        "/task?agent=order-bot&id=t",
        "/insights",
    )
    for url in (
        *lists,
        "/operations",
        "/operations/lift?agent=order-bot",
        "/operations/reject?agent=order-bot",
    ):
        check(url)
    for request in (full, choice, form, closed):
        check(request["url"])


@pytest.mark.parametrize(("size", "options"), LOOKS, ids=["desktop", "phone"])
def test_axe_finds_nothing_in_comments_grants_and_second_thoughts(world, new_page, size, options):
    rule = {"name": "all", "steps": [{"to": ["finance"]}], "grants": {"max": "1h", "same": ["args.order"]}}
    held = {"name": "held", "when": 'action == "pay"', "steps": rule["steps"], "grace": "5m"}
    world.start(rules=[held, rule])
    discussed, granted = (world.submit(**REFUND, task=name, on_question=True) for name in "ab")
    waiting, revoked = world.submit(action="pay"), world.submit(**REFUND)
    world.call("POST", f"/v1/requests/{discussed['id']}/comments", "omar", {"text": MARKUP + "x" * 200})
    world.call("POST", f"/v1/requests/{discussed['id']}/comments", body={"text": "Lost", "answers": 1})
    for request, grant in ((granted, "30m"), (waiting, None), (revoked, None)):
        assert world.decide(request, grant=grant).is_success
    assert world.call("POST", f"/v1/requests/{revoked['id']}/revoke", "mei").is_success
    use = world.submit(**REFUND, task="b")
    page = sign_in(new_page(size, **options), world, "mei")
    for request in (discussed, granted, use, waiting, revoked):
        assert_accessible(page, request["url"])
    for path in ("/grants", f"/grants/{granted['id']}"):
        assert_accessible(page, world.url + path)


def test_a_comment_keeps_the_edit_and_an_answer_arrives_beside_what_is_being_typed(world, new_page):
    request = world.start().submit(**REFUND, on_question=True)
    page = sign_in(new_page(PHONE), world, "mei", f"/requests/{request['id']}")
    page.get_by_label("amount").fill("600")
    page.get_by_text("Ask the agent").click()
    page.get_by_label("Comment").fill("Why so much?")
    button(page, "Post").click()
    expect(page.get_by_text("Sent to the agent")).to_be_in_viewport()
    expect(page.get_by_label("amount")).to_have_value("600")
    expect(page.get_by_label("Comment")).to_have_value("")
    page.get_by_label("Comment").fill("And")
    world.call("POST", f"/v1/requests/{request['id']}/comments", body={"text": "Two parcels", "answers": 1})
    expect(page.locator("#comments")).to_contain_text("Two parcels")
    expect(page.get_by_label("Comment")).to_have_value("And")
    expect(page.get_by_label("Comment")).to_be_focused()
    page.keyboard.press("Control+Enter")
    assert world.case(request).is_open


def test_back_keeps_the_edit_and_the_note(world, new_page):
    request = world.start().submit(**REFUND)
    page = sign_in(new_page(), world, "mei", f"/requests/{request['id']}")
    page.get_by_label("amount").fill("600")
    page.get_by_label("Note").fill("Half")
    page.locator("#tab-closed").click()
    page.wait_for_url("**/?view=closed")
    page.go_back()
    button(page, "Approve with changes").click()
    expect(page.locator("#banner")).to_contain_text("Approved by mei")
    decision = world.read(request)["decision"]
    assert (decision["args"]["amount"], decision["feedback"]) == (600, "Half")
    assert "Half" not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")


def box_of(locator):
    """There is none at the moment when a live update puts a copy in a row's place."""
    return eventually(locator.bounding_box)


def places(page):
    return page.evaluate("[...document.querySelectorAll('.row')].map(row => row.getBoundingClientRect().top)")


@SIZES
@pytest.mark.parametrize("font", ["Liberation Sans", "DejaVu Sans", "Noto Sans CJK SC"])
def test_a_live_update_just_before_a_press_moves_no_row_that_is_aimed_at(world, new_page, size, font):
    world.start()
    first, second, third = (world.submit(title=f"Order {number}") for number in range(3))
    page = sign_in(new_page(size), world, "mei")
    page.evaluate("font => document.body.style.fontFamily = font", font)
    page.keyboard.type("jjjx")
    before, box = places(page)[1:], box_of(page.get_by_label("Select: Order 1"))
    world.decide(first, "omar", "reject", feedback="No")
    world.submit(title="Urgent", risk="critical")
    expect(button(page, "1 new")).to_be_visible()
    expect(page.locator(f"#{first['id']} .tag.no")).to_have_text("Rejected")
    expect(page.get_by_role("link", name="Order 2")).to_be_focused()
    assert places(page)[1:] == pytest.approx(before, abs=1)
    page.mouse.click(box["x"] + 5, box["y"] + 5)
    button(page, "Approve selected").click()
    expect(page.get_by_text("You approved 2.")).to_be_in_viewport()
    expect(page.get_by_role("link", name="Order 1")).to_be_focused()
    assert places(page)[1] == pytest.approx(before[0], abs=2)
    assert [world.case(each).status for each in (second, third)] == ["approved"] * 2


def test_ticks_outlive_back_a_refusal_and_a_cut_network_and_stay_clear_of_the_bar(world, new_page):
    world.start(rules=[world.config["rules"][0] | {"require_reason": True}])
    for number in range(12):
        world.submit(title=f"Order {number}")
    page = sign_in(new_page(PHONE), world, "mei")
    page.keyboard.type("jx" + "j" * 8 + "x")
    row, bar = box_of(page.locator(".row:focus-within")), box_of(page.locator(".bulk-bar"))
    assert 0 < row["y"] + row["height"] <= bar["y"]
    page.keyboard.press("Enter")
    page.wait_for_url("**/requests/*")
    page.go_back()
    expect(page.get_by_role("link", name="Order 8")).to_be_focused()
    button(page, "Reject selected").click()
    expect(page.get_by_text("You rejected 0 of 2")).to_be_in_viewport()
    page.route("**/bulk", lambda route: route.abort())
    button(page, "Approve selected").click()
    expect(page.get_by_text("Not recorded, and still selected: 2")).to_be_visible()
    expect(page.get_by_text("No reply came")).to_be_hidden()
    expect(page.get_by_text("2 selected")).to_be_visible()


def test_a_press_on_a_button_that_has_just_appeared_sends_nothing(world, new_page):
    request = world.start().submit(undo_for=600)
    page = sign_in(new_page(), world, "mei", f"/requests/{request['id']}")
    # In the same moment as the update, so that the test does not depend on speed.
    page.evaluate("""document.addEventListener("updated", () => document.querySelector("[value=undo]")
        ?.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true, detail: 1 })))""")
    world.decide(request, "omar")
    expect(page.get_by_text("The page changed just as you pressed")).to_be_visible()
    assert world.case(request).undo is None


def test_nothing_typed_is_lost(world, new_page):
    world.start(rules=[{"name": "pair", "approvals": 2, "steps": [{"to": ["finance"]}, {"to": ["risk"]}]}])
    request = world.submit(**REFUND)
    page = sign_in(new_page(PHONE), world, "mei", path := f"/requests/{request['id']}")
    page.get_by_label("amount").fill("600")
    page.get_by_label("Note").fill("Half")

    def is_kept(amount="600"):
        expect(page.get_by_label("amount")).to_have_value(amount)
        expect(page.get_by_label("Note")).to_have_value("Half")

    button(page, "Escalate").click()
    expect(page.get_by_text("Escalated to the next step.")).to_be_in_viewport()
    expect(page.get_by_label("Note")).to_have_value("")  # It went with that.
    page.get_by_label("Note").fill("Half")
    is_kept()
    page.locator(".account summary").click()
    with page.expect_navigation():
        button(page, "Dark").click()
    is_kept()
    page.context.set_offline(True)
    button(page, "Approve with changes").click()
    expect(page.get_by_text("nothing was sent. What you typed is kept")).to_be_in_viewport()
    page.context.clear_cookies()
    page.context.set_offline(False)
    page.wait_for_url("**/sign-in?*")  # the page goes there by itself, which must not overtake the link
    sign_in(page, world, "mei", path)
    is_kept()
    world.decide(request, "omar", args={"amount": 900})
    page.get_by_role("link", name="Show the new values").click()
    is_kept("900")
    expect(page.get_by_text("you had typed: 600")).to_be_visible()
