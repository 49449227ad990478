import io

import pytest
from PIL import Image

from handraise import AlreadyClaimed, Client, Request
from handraise.desktop import DesktopError, Element, ElementMemory, Guard, NotAllowed
from tests.agent_runtime.desktop.screen import eventually, meanwhile, other_application, question, waiting

ORDER = """<p>金额 <b id=amount>10000</b> <span id=clock>10:00</span><p><input id=f aria-label=备注 value=ok>
<p><button id=a>确认</button> <button id=b>取消</button> <button id=c>删除</button>"""


def answer(bot, agent, verdict="approve", **fields):
    request = question(bot, agent)
    response = bot.decide(request, verdict=verdict, **fields)
    assert response.status_code == 200, response.text
    return request


def picture(bot, request):
    return Image.open(io.BytesIO(bot.call("GET", f"/v1/requests/{request['id']}/screenshot", "mei").content))


def guess(element, label):
    return Element(label=label, box=element.box, score=0.6)


def test_a_yes_clicks_once_and_a_blinking_caret_causes_no_second_question(bot, guard, desktop, page):
    page.show(ORDER)
    page.change("f.focus()")
    button, field = desktop.find("确认"), desktop.find("备注")
    agent = meanwhile(guard.click, "ship", "Ship it?", button, args={"amount": 10000})
    request = question(bot, agent)
    asked = request["request"]
    assert asked["args"] == {"amount": 10000, "element": "确认"}
    assert (asked["highlight"], asked["suggested"]) == ([list(button.box)], "确认")
    assert asked["signals"]["app"] == "Chromium" and page.events == []

    # Hold the caret in the phase that the person did not see, so that waiting cannot help.
    x, y, width, height = field.box
    seen = picture(bot, request).convert("RGB").crop((x, y, x + width, y + height)).tobytes()
    page.change("f.style.caretAnimation = 'manual'")
    if desktop.settle().crop(field.box).tobytes() == seen:
        page.change("f.style.caretColor = 'transparent'")
    assert desktop.settle().crop(field.box).tobytes() != seen

    bot.decide(request)
    assert agent.result(60).status == "done"
    assert eventually(lambda: page.events) == ["click a"]
    assert bot.read(request)["claims"]["act"]["ok"] is True


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("amount.textContent = '12000'", "10000 → 12000"),
        ("a.textContent = '退款'", "确认 → 退款"),
        ("f.value += 'l'", "ok → okl"),
        ("document.title = '订单 8813'", "Another window or page"),
    ],
)
def test_a_change_during_the_wait_is_asked_about_and_not_clicked(bot, guard, desktop, page, script, said):
    page.show(ORDER)
    amount = lambda: {"amount": page.js("amount.textContent")}  # noqa: E731
    agent = meanwhile(guard.click, "ship", "Ship it?", desktop.find("确认"), args=amount, confidence=0.9)
    first = question(bot, agent)
    page.change(script)
    eventually(lambda: desktop.foreground().title == page.js("document.title"))
    bot.decide(first)
    second = answer(bot, agent, "reject")["request"]
    assert said in second["context"]["Asked again"] and "confidence" not in second
    assert second["args"] == amount() | {"element": page.js("a.textContent")}
    assert agent.result(60).status == "declined" and page.events == []
    assert "ScreenChanged" in bot.read(first)["claims"]["act"]["detail"]


def test_an_edit_is_what_a_second_question_proposes(bot, guard, desktop, page):
    page.show(ORDER)
    agent = meanwhile(guard.type, "budget", "Set it?", 1200, into=desktop.find("备注"), editable=["value"])
    first = question(bot, agent)
    page.change("amount.textContent = '12000'")
    bot.decide(first, args={"value": 600})
    assert answer(bot, agent)["args"]["value"] == 600
    assert agent.result(60) and page.js("f.value") == "600"


def test_no_click_while_another_window_is_in_front(bot, guard, desktop, page):
    page.show(ORDER)
    agent = meanwhile(guard.click, "ship", "Ship it?", desktop.find("确认"))
    first = question(bot, agent)
    with other_application(desktop):
        eventually(lambda: desktop.foreground().app == "Ledger")
        bot.decide(first)
        second = question(bot, agent)
        assert page.events == [] and second["request"]["context"]["Window"] == "Ledger"
        assert len(picture(bot, second).crop((740, 20, 970, 190)).getcolors()) == 1
        bot.decide(second)
        assert agent.result(60)
    assert eventually(lambda: page.events) == ["click a"]


def test_a_button_that_was_disabled_during_the_wait_is_not_clicked(bot, guard, desktop, page):
    page.show(ORDER)
    agent = meanwhile(guard.click, "ship", "Ship it?", desktop.find("确认"))
    first = question(bot, agent)
    page.change("a.disabled = true")
    eventually(lambda: not desktop.find("确认").enabled)
    bot.decide(first)
    assert "disabled" in agent.result(60).detail
    assert desktop.state.last_action is None


def test_an_ignored_clock_may_tick(bot, guard, desktop, page):
    page.show(ORDER)
    agent = meanwhile(guard.click, "ship", "Ship it?", desktop.find("确认"), ignore=[desktop.find("10:00")])
    request = question(bot, agent)
    page.change("clock.textContent = '10:01'")
    bot.decide(request)
    assert agent.result(60)


TIMER = """<p>Total <span id=total>48,000</span>, <span id=timer>0:07</span> left
<p id=line>Fee 1,200 until 0:07
<p><button id=a>确认</button><script>n = 7; fee = "1,200"; setInterval(() => {
  timer.textContent = `0:${String(++n % 60).padStart(2, 0)}`
  line.textContent = `Fee ${fee} until ${timer.textContent}`
}, 500)</script>"""


@pytest.mark.parametrize(
    ("script", "highlight", "done"),
    [
        ("n += 20", False, True),
        ("n += 20", True, False),
        ("fee = '9,200'; line.textContent = 'Fee 9,200'", False, False),
    ],
)
def test_a_timer_is_excused_unless_highlighted_and_excuses_nothing_else(
    bot, guard, desktop, page, script, highlight, done
):
    page.show(TIMER)
    marked = [desktop.find("Fee", exact=False).box] if highlight else []
    agent = meanwhile(guard.click, "ship", "Ship it?", desktop.find("确认"), highlight=marked)
    request = question(bot, agent)
    assert "48,000" in request["request"]["context"]["Around it"] == request["request"]["signals"]["text"]
    page.change(script)
    bot.decide(request)
    if not done:
        answer(bot, agent, "reject")
    assert bool(agent.result(60)) == done


def test_silence_a_deny_rule_and_the_allow_list_click_nothing(bot, guard, desktop, page):
    page.show(ORDER)
    agent = meanwhile(guard.click, "ship", "Ship it?", desktop.find("确认"), timeout=60, on_timeout="skip")
    question(bot, agent)
    bot.advance(minutes=2)
    assert agent.result(60).decision.status == "skipped"

    # The rules get the application's word for what is there, not the agent's.
    denied = guard.click("free", "Confirm?", guess(desktop.find("删除"), "确认"))
    assert (denied.status, denied.decision.via) == ("declined", "rule")
    with pytest.raises(NotAllowed):
        guard.click("free", "Click the wallpaper?", (900, 600))
    with pytest.raises(DesktopError, match="Only a typed value"):
        guard.click("free", "Ship?", desktop.find("确认"), args={"amount": 1}, editable=["amount"])
    assert desktop.state.last_action is None


def test_a_key_acts_once_and_a_yes_to_an_earlier_capture_is_not_used(bot, guard, desktop, page):
    page.show(ORDER)
    button = desktop.find("确认")
    before_a_crash = Request("ship", "Ship it?", args={"element": "确认"}, key="k1", checkpoint="earlier")
    bot.decide(guard.client.submit(before_a_crash))
    agent = meanwhile(guard.click, "ship", "Ship it?", button, key="k1")
    assert answer(bot, agent)["key"] == "k1#2"
    assert agent.result(60)
    with pytest.raises(AlreadyClaimed):
        guard.click("ship", "Ship it?", button, key="k1")
    assert eventually(lambda: page.events) == ["click a"]


def test_a_corrected_point_is_a_new_request_that_the_rules_judge(bot, guard, desktop, page):
    page.show(ORDER)
    a, b, c = (desktop.find(label) for label in ("确认", "取消", "删除"))
    agent = meanwhile(guard.click, "ship", "Press it?", a)
    answer(bot, agent, correction={"point": c.center})
    assert agent.result(60).decision.via == "rule" and page.events == []

    agent = meanwhile(guard.click, "ship", "Press it?", a)
    answer(bot, agent, "return", correction={"point": b.center})
    assert answer(bot, agent)["args"] == {"element": "取消"}
    assert agent.result(60) and eventually(lambda: page.events) == ["click b"]


def test_the_third_failure_raises_a_hand_and_giving_up_stops_the_fourth(bot, guard, desktop, page):
    page.show(ORDER)
    button = desktop.find("确认")
    desktop.patience = 0.1

    def attempt():
        return guard.click("free", "Save?", button, expect="已保存")

    assert [attempt().status, attempt().status] == ["failed", "failed"] and not waiting(bot)
    agent = meanwhile(attempt)
    asked = answer(bot, agent, "answer", choice="give_up")["request"]
    assert (asked["title"], asked["trigger"]) == ("Failed 3 times: Save?", "exception")
    assert [agent.result(60).status, attempt().status] == ["gave_up", "gave_up"]
    assert page.events == ["click a"] * 3


def test_a_confirmed_element_is_known_after_a_restart_but_not_its_look_alikes(bot, guard, desktop, page):
    page.show(ORDER)
    agent = meanwhile(guard.identify, "identify", "Is this 确认?", guess(desktop.find("确认"), "确认"))
    asked = answer(bot, agent)["request"]
    assert (asked["suggested"], asked["confidence"], asked["trigger"]) == ("确认", 0.6, "low_confidence")
    assert agent.result(60)

    restarted = Guard(desktop, guard.client, memory=ElementMemory(guard.memory.folder))
    page.show("<p>another order" + ORDER, title="订单 9000")
    eventually(lambda: desktop.foreground().title == "订单 9000")
    place = guess(desktop.find("确认"), "确认")
    known = restarted.identify("identify", "Is this 确认?", place)
    assert known and known.decision is None

    # Knowing it allows nothing.
    agent = meanwhile(restarted.click, "ship", "Ship it?", known.element)
    answer(bot, agent, "reject")
    assert not agent.result(60)

    for script in (
        "a.disabled = true",
        "a.disabled = false; a.textContent = '取消'",
        "a.textContent = '确认'; a.style.background = '#c00'",
    ):
        page.change(script)
        agent = meanwhile(restarted.identify, "identify", "Is this 确认?", place)
        answer(bot, agent, "reject")
        assert not agent.result(60)
    assert page.events == [] and restarted.memory.forget("确认") == 1


def test_corrections_are_remembered_and_a_rules_yes_is_not(bot, guard, desktop, page):
    page.show(ORDER)
    a, b, c = (desktop.find(label) for label in ("确认", "取消", "删除"))
    assert guard.identify("free", "Is this 确认?", guess(b, "确认")).decision.via == "rule"

    agent = meanwhile(guard.identify, "identify", "Is this 确认?", guess(b, "确认"))
    answer(bot, agent, "return", correction={"point": a.center})
    assert agent.result(60).element.box == a.box
    again = guard.identify("identify", "Is this 确认?", guess(b, "确认"))
    assert again.decision is None and again.element.box == a.box

    agent = meanwhile(guard.identify, "identify", "Is this 保存?", guess(c, "保存"))
    answer(bot, agent, args={"label": "删除"})
    for outcome in (agent.result(60), guard.identify("identify", "Is this 保存?", guess(c, "保存"))):
        assert not outcome and outcome.element.label == "删除"


def test_a_pick_boxes_its_options_and_is_asked_again_for_a_new_candidate(bot, guard, desktop, page):
    page.show(ORDER)
    a, b, c = (desktop.find(label) for label in ("确认", "取消", "删除"))
    agent = meanwhile(guard.pick, "pick", "Which?", [a, b], label="back")
    options = answer(bot, agent, "answer", choice="取消")["request"]["options"]
    assert [(each["label"], tuple(each["box"])) for each in options] == [("确认", a.box), ("取消", b.box)]
    assert agent.result(60).element == guard.pick("pick", "Which?", [b, a], label="back").element == b

    agent = meanwhile(guard.pick, "pick", "Which?", [a, b, c], label="back")
    answer(bot, agent, "reject")
    assert not agent.result(60)


def test_values_are_verified_and_keywords_noticed(bot, guard, desktop, page):
    page.show(ORDER)
    agent = meanwhile(guard.verify, "check", "Right?", {"amount": 1000}, on=[desktop.find("10000")])
    assert answer(bot, agent, args={"amount": 10000})["request"]["trigger"] == "verification"
    assert agent.result(60).args == {"amount": 10000}

    assert guard.check_screen("surprise", "What now?", keywords=["冻结"]).decision is None
    page.change("amount.textContent = '账户已冻结'")
    desktop.find("账户已冻结")
    agent = meanwhile(guard.check_screen, "surprise", "What now?", keywords=["冻结"])
    assert answer(bot, agent, "reject")["args"] == {"text": "账户已冻结"}
    assert not agent.result(60)


def test_only_a_dialogs_own_buttons_are_offered(bot, guard, desktop, page):
    style = "position: fixed; inset: 0; background: #fff"
    page.show(f"{ORDER}<div role=dialog aria-label=系统繁忙 style='{style}'><button id=r>重试</button></div>")
    desktop.find("重试")
    agent = meanwhile(guard.check_screen, "surprise", "What now?")
    options = answer(bot, agent, "answer", choice="重试")["request"]["options"]
    assert [each["id"] for each in options] == ["重试", "carry_on", "take_over"]
    assert agent.result(60) and eventually(lambda: page.events) == ["click r"]


def test_the_record_holds_no_secret_personal_number_or_markup(bot, desktop, page, tmp_path):
    page.show("<p>电话 <span>13800138000</span>" + ORDER)
    field, phone, path = desktop.find("备注"), desktop.find("13800138000"), tmp_path / "record.html"

    def work(guard):
        with guard.task("t1", goal="<script>window.ran = 1</script>", record=path):
            guard.fill("code", "The code sent to 13800138000?", field, secret=True)
            guard.click("ship", "Ship it?", desktop.find("确认"))
            raise RuntimeError("the warehouse is closed")

    with Client(bot.url, "order-bot-token", redact=True) as client:
        agent = meanwhile(work, Guard(desktop, client))
        answer(bot, agent, "answer", values={"text": "zq7w41"})
        later = answer(bot, agent, "reject", feedback="not <b>yet</b>")
        assert isinstance(agent.exception(60), RuntimeError)
    assert page.js("f.value") == "zq7w41" and later["request"]["scanned"]
    x, y, width, height = field.box
    assert len(picture(bot, later).crop((x, y, x + width, y + height)).getcolors()) == 1
    x, y = phone.center
    assert len(picture(bot, later).crop((x - 30, y - 4, x + 30, y + 4)).getcolors()) == 1

    html = path.read_text("utf-8")
    assert "zq7w41" not in html and "13800138000" not in html
    page.go(path.as_uri())
    text = page.js("document.body.innerText")
    for words in ("<script>window.ran", "Failed", "warehouse is closed", "Rejected · mei", "not <b>yet</b>"):
        assert words in text
    assert "Unfinished" not in text
    assert page.js(
        "[document.querySelectorAll('image').length, performance.getEntriesByType('resource')]"
    ) == [2, []]
