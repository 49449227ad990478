"""A person works an agent's page: from a real browser, as on a phone too, or over a bare socket."""

import asyncio
import io
import json
import logging
import re
import sys
from pathlib import Path

import httpx
import pytest
from PIL import Image
from playwright.async_api import async_playwright

from handraise import AsyncClient, Client
from handraise.agent_runtime.browser.live import Camera
from handraise.browser import AsyncGuard, Guard, GuiError
from handraise.cli.admin.demo_browser import PORTAL
from handraise.testing import ScriptedClient, answer
from tests.agent_runtime.browser.site import LAUNCH, person, yes
from tests.agent_runtime.desktop.screen import eventually, meanwhile, waiting
from tests.agents import grant_documented_acl
from tests.bot.web.browsing import PHONE, chromium, sign_in
from tests.cli.test_install import demo
from tests.screens import BarePerson

FIXED = "<style>.at { position: fixed; left: 0; width: 200px; height: 40px; margin: 0 }</style>"


def at(row):
    return f"class=at style='top: {row * 50}px'"


def row(number):
    return 100, number * 50 + 20


def taking_over(bot, work):
    """Plays the person on a thread. If that fails, the request is rejected, so that the agent returns."""

    def play():
        request = eventually(lambda: [e for e in waiting(bot) if e["request"].get("kind") == "take_over"])[0]
        try:
            work(request)
        except BaseException:
            bot.decide(request, verdict="reject")
            raise
        return request

    return meanwhile(play)


def middles(page, *selectors):
    """Of the portal's steps, also those that are not shown yet."""
    script = """(selector) => {
      const [el, steps] = [document.querySelector(selector), [...document.querySelectorAll("section")]];
      const show = (step) => steps.forEach((each) => each.hidden = each != step);
      show(el.closest("section"));
      const { x, y, width, height } = el.getBoundingClientRect();
      show(steps[0]);
      return [x + width / 2, y + height / 2];
    }"""
    return [page.evaluate(script, each) for each in selectors]


class Viewer:
    """The person's own browser, on the page that shows the screen."""

    def __init__(self, browser, bot, request, **options):
        self.page = sign_in(browser.new_page(**options), bot, "mei", f"/requests/{request['id']}")
        self.page.get_by_role("button", name="Take over").click()
        self.page.locator("#waiting").wait_for(state="attached")
        self.page.locator("#view:not(.stale) canvas:not([width='0'])").wait_for()
        self._cdp = self.page.context.new_cdp_session(self.page)

    def place(self, point):
        box = self.page.locator("#screen").bounding_box()
        return box["x"] + point[0] * box["width"] / 900, box["y"] + point[1] * box["height"] / 600

    def touch(self, *steps):
        """Each step has the place of each finger."""
        for number, fingers in enumerate([*steps, []]):
            kind = "touchStart" if number == 0 else "touchMove" if fingers else "touchEnd"
            points = [{"x": x, "y": y, "id": id} for id, (x, y) in enumerate(fingers)]
            self._cdp.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    def compose(self, spelling, text):
        self._cdp.send("Input.imeSetComposition", {"text": spelling, "selectionStart": 0, "selectionEnd": 0})
        self._cdp.send("Input.insertText", {"text": text})


def test_a_sign_in_a_slider_and_a_date_picker_from_a_phone(bot, site, page, guard, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "websockets.client")
    site.pages["/"] = PORTAL
    page.goto(site.url())
    user, knob, day = middles(page, "#user", "#knob", "#days :nth-child(17)")

    def work(request):
        with chromium() as browser:
            phone = Viewer(browser, bot, request, viewport=PHONE, has_touch=True, is_mobile=True)
            assert phone.page.inner_text("#address").split() == ["shop.test", site.url()]
            (x, y), narrow = phone.place((450, 100)), phone.page.locator("#screen").bounding_box()["width"]
            phone.touch(*([(x - n, y), (x + n, y)] for n in (40, 50, 60)))
            assert phone.page.locator("#screen").bounding_box()["width"] > 1.4 * narrow
            phone.touch([phone.place(user)])
            phone.page.get_by_role("button", name="Keyboard").tap()
            phone.compose("wangmei", "王梅")
            phone.page.keyboard.type("zq7w41x")
            phone.page.keyboard.press("Backspace")
            phone.page.get_by_role("button", name="Tab").tap()
            phone.page.keyboard.type("p@ss w0rd!\n481516")
            phone.touch(
                *([phone.place((knob[0] + n, knob[1]))] for n in range(0, 420, 60)),
                [phone.place((knob[0] + 410, knob[1]))],
            )
            phone.touch([phone.place(day)])
            phone.page.get_by_text("mei got to what the agent waited for").wait_for()
            phone.page.get_by_role("heading", name="After the take-over").wait_for()

    playing = taking_over(bot, work)
    with guard.task("t1", record=tmp_path / "record.html"):
        outcome = guard.take_over("login", "Please sign in", until=page.get_by_text("Claim filed"))
    request = playing.result(60)
    assert outcome and outcome.decision.by == ["mei"] and "17 March" in page.inner_text("#filed")
    values = page.evaluate("[...document.querySelectorAll('input')].map((each) => each.value)")
    assert values == ["王梅zq7w41", "p@ss w0rd!", *"481516"]
    assert bot.case(request).screen.hosts == ["shop.test"] and bot.read(request)["claims"]["act"]["ok"]
    kept = f"{bot.case(request)} {bot.events(request)} {outcome} {caplog.text}"
    assert not any(
        each in kept + (tmp_path / "record.html").read_text("utf-8") for each in ("zq7w41", "w0rd")
    )


def test_the_mouse_paste_a_select_and_a_dialog_from_a_desk(bot, page, show, guard):
    show(f"""{FIXED}<input id=note {at(0)}><select id=currency {at(1)}><option>Euro<option>Dollar</select>
      <button {at(2)} onclick="said = prompt('Why?')">Ask</button><input id=due type=date {at(3)}>
      <p {at(4)} ondblclick="twice = true"></p><div style="height: 3000px"></div>""")

    def work(request):
        with chromium() as browser:
            desk = Viewer(browser, bot, request, permissions=["clipboard-read", "clipboard-write"])
            viewer = desk.page
            viewer.mouse.click(*desk.place(row(0)))
            viewer.keyboard.type("old")
            viewer.keyboard.press("Control+a")
            viewer.evaluate("navigator.clipboard.writeText('发票 81')")
            viewer.keyboard.press("Control+v")
            viewer.mouse.click(*desk.place(row(1)))
            viewer.get_by_role("button", name="Dollar").click()
            for number, kind, value in ((2, "text", "lost"), (3, "date", "2027-03-17")):
                viewer.mouse.click(*desk.place(row(number)))
                viewer.locator(f"#prompt-value[type={kind}]").fill(value)
                viewer.get_by_role("button", name="OK").click()
            viewer.mouse.dblclick(*desk.place(row(4)))
            viewer.mouse.wheel(0, 300)
            viewer.get_by_role("button", name="Hand back").click()
            viewer.get_by_text("mei handed the screen back").wait_for()

    playing = taking_over(bot, work)
    outcome = guard.take_over("login", "Please fill it in")
    playing.result(60)
    assert outcome and page.evaluate("[note.value, currency.value, said, due.value, twice, scrollY]") == [
        "发票 81", "Dollar", "lost", "2027-03-17", True, 300,
    ]  # fmt: skip
    # What was typed is kept from later cards, but an approver must see what was picked.
    assert guard.asker.without_secrets("lost 2027-03-17") == "•••• 2027-03-17"


def test_a_click_that_comes_while_the_camera_is_off_for_a_reconnect_lands(
    bot, page, client, show, monkeypatch
):
    stopped, close = [], Camera.close
    monkeypatch.setattr(Camera, "close", lambda self: stopped.append(close(self)))
    show(f"{FIXED}<button {at(0)} onclick=\"document.title = 'pressed'\">Go</button>")

    def work(request):
        mei = BarePerson(bot, request).take_and_see()
        mei.send("left")  # as when the end of her earlier socket is noticed late
        eventually(lambda: stopped)
        mei.click(*row(0))
        mei.expect("hello")
        mei.hand_back()

    playing = taking_over(bot, work)
    with Guard(page, client, allow=["shop.test"]) as guard:
        guard.take_over("login", "Please sign in")
    playing.result(60)
    assert page.title() == "pressed"


def test_pop_ups_and_frames_work_and_the_allow_list_holds(bot, site, page, show):
    popup = site.add(
        "/id",
        f"{FIXED}<button {at(0)} style='color: red' onclick='window.close()'></button><body bgcolor=blue>",
        "id.test",
    )
    inner = site.add("/inner", f"{FIXED}<input id=card {at(0)}>", "pay.test")
    show(f"""{FIXED}<button {at(0)} onclick="window.open('{popup}')">Sign in</button>
      <a {at(1)} href="{site.url("/", "other.test")}">Away</a><iframe {at(2)} src="{inner}"></iframe>""")

    def work(request):
        mei = BarePerson(bot, request).take_and_see()
        mei.click(*row(1))
        mei.until(lambda: mei.status["kept_out"] == "other.test")
        mei.click(*row(0))
        mei.sees((400, 300), (0, 0, 255))
        assert (mei.status["address"], mei.status["is_popup"]) == (popup, True)
        mei.click(*row(0))
        mei.sees((400, 300), (255, 255, 255))
        mei.socket.close()
        mei.connect().expect("frame")
        mei.click(*row(2))
        mei.send("text", text="41")
        mei.until(lambda: mei.status["frame"] == "pay.test")
        mei.hand_back()

    # An agent that talks to Redis shows its screen all the same.
    with Client(grant_documented_acl(bot), redact=False) as client:
        playing = taking_over(bot, work)
        with Guard(page, client, allow=["shop.test", "id.test", "pay.test"]) as guard:
            outcome = guard.take_over("login", "Please sign in")
    request = playing.result(60)
    assert outcome and page.frames[1].input_value("#card") == "41"
    assert bot.case(request).screen.hosts == ["shop.test", "id.test", "pay.test"]
    assert "other.test" not in dict(site.visits)


def test_what_was_typed_is_on_no_later_card_or_picture(bot, site, page, show, guard):
    show(f"""{FIXED}<form><input id=a {at(0)} aria-label=First><input {at(1)} aria-label=Second
      oninput="echo.textContent = 'Hello ' + value; history.replaceState(0, '', '/?q=' + encodeURI(value))">
      <p id=echo {at(2)}></p><button id=go {at(3)}>Go</button></form>""")

    def work(request):
        mei = BarePerson(bot, request).take_and_see()
        for number, text in enumerate(("73", "zq7 w41")):
            mei.click(*row(number))
            mei.send("text", text=text)
        mei.hand_back()

    playing = taking_over(bot, work)
    assert guard.take_over("login", "Please sign in")
    after = bot.commands.store.screenshots.get(bot.case(playing.result(60)).screen.after)
    assert [Image.open(io.BytesIO(after)).getpixel((20, y)) for y in (20, 70, 112)] == [(0, 0, 0)] * 3
    with person(bot, site, yes()) as asked:
        assert guard.click("go", "Go?", "#go")
    assert "w41" not in json.dumps(asked) and "73" not in asked[0]["context"]["Around it"]


def test_the_outcome_is_true_only_if_the_goal_held(bot, site, page, show, guard):
    show("<p id=news>Sign in</p>")
    assert guard.take_over("login", "?", until="Sign in").decision is None
    with pytest.raises(GuiError, match="Give a text, a locator or a function"):
        guard.take_over("login", "?", until=5)
    silence = guard.take_over("login", "?", timeout=0.2, on_timeout="skip")
    assert (silence.status, silence.decision.status) == ("declined", "skipped")

    guard._gui._targets.patience = 0.2
    playing = taking_over(bot, lambda request: BarePerson(bot, request).take_and_see().hand_back())
    assert guard.take_over("login", "?", until="Dashboard").status == "failed"
    assert bot.read(playing.result(60))["claims"]["act"]["ok"] is False

    # A push on someone's phone can sign the page in, with nobody at the screen.
    playing = taking_over(bot, lambda _: site.run("news.textContent = 'Dashboard'"))
    assert guard.take_over("login", "?", until=lambda: page.inner_text("#news") == "Dashboard")
    assert bot.read(playing.result(60))["status"] == "cancelled"


def test_it_goes_on_after_the_service_restarts(bot, page, show, guard):
    show(f"{FIXED}<input id=note {at(0)}>")

    def work(request):
        mei = BarePerson(bot, request).take_and_see()
        bot.stop()
        bot.start()
        mei.connect().expect("frame")
        mei.click(*row(0))
        mei.send("text", text="back")
        mei.hand_back()

    playing = taking_over(bot, work)
    assert guard.take_over("login", "Please sign in") and playing.result(60)
    assert page.input_value("#note") == "back"


def test_it_is_a_choice_when_something_unexpected_is_there(bot, page, show, guard, monkeypatch):
    monkeypatch.setattr(type(page.context.browser.browser_type), "name", "firefox")  # which has no screencast
    show(f"{FIXED}<dialog open id=odd {at(0)} onclick=odd.close()>Are you a person?</dialog>")

    def work(request):
        mei = BarePerson(bot, request).take_and_see()
        mei.click(*row(0))
        mei.hand_back()

    meanwhile(lambda: bot.decide(bot.open_requests()[0], verdict="answer", choice="take_over"))
    playing = taking_over(bot, work)
    assert guard.check_screen("odd", "What now?", key="k1") and playing.result(60)
    assert not page.evaluate("odd.open")


def test_a_script_can_hand_back(page, show):
    show("Sign in")
    assert Guard(page, ScriptedClient(answer())).take_over("login", "Please sign in")


def test_the_async_guard_does_nothing_else_meanwhile(bot, site):
    def work(request):
        mei = BarePerson(bot, request).take_and_see()
        mei.click(*row(0))
        mei.until(lambda: mei.status["prompt"])
        mei.send("respond", prompt=mei.status["prompt"]["id"], value="")
        assert mei.closing_code()

    async def story():
        async with async_playwright() as playwright, AsyncClient(bot.url, "order-bot-token") as client:
            page = await (await playwright.chromium.launch(**LAUNCH)).new_page()
            button = (
                f"""<button id=b {at(0)} onclick="if (confirm('Sure?')) b.textContent = 'In'">Out</button>"""
            )
            await page.goto(site.add("/", FIXED + button))
            guard = AsyncGuard(page, client, allow=["shop.test"])
            call = asyncio.create_task(
                guard.take_over("login", "?", until=page.get_by_text("In", exact=True))
            )
            await asyncio.to_thread(bot.open_requests)
            for other in (guard.click("free", "?", "#b"), guard.screenshot(), guard.take_over("login", "?")):
                with pytest.raises(GuiError, match="The screen is with a person"):
                    await other
            playing = taking_over(bot, work)
            assert (await call).decision.by == ["mei"] and await guard.click("free", "?", (400, 300))
            return playing

    assert meanwhile(asyncio.run, story()).result(120).result(60)


def test_the_demo_goes_on_to_a_take_over(tmp_path):
    program = Path(sys.executable).with_name("handraise")
    with demo(program, tmp_path, "--take-over") as (process, link), httpx.Client(trust_env=False) as web:
        for verdict in ({"verdict": "yes"}, {"verdict": "reject"}):
            link = link or next(
                found[0] for line in process.stdout if (found := re.search(r"http://\S+", line))
            )
            page, link = web.post(link, follow_redirects=True), None
            csrf = re.search(r'name="csrf" value="(\w+)"', page.text)[1]
            web.post(page.url, data={"csrf": csrf, "revision": 1} | verdict)
        assert "Take over" in page.text and "carrier.example" in page.text
        assert "agent: declined" in process.communicate(timeout=90)[0] and process.returncode == 0
