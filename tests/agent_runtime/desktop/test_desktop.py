import os
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import pytest

from handraise.desktop import Aborted, Desktop, DesktopError, ElementNotFound, NoDisplay, NotAllowed
from tests.agent_runtime.desktop.screen import (
    eventually,
    other_application,
    output,
    scripted_chromium,
    x_display,
)

FORM = """<h3>Order</h3><label>预算 <input id=f value=10000></label>
<p><button id=ship>发货</button> <button id=off disabled>确认</button>
<input type=checkbox checked aria-label=加急>
<input type=password aria-label=密码 value=hunter2 size=6>"""


def test_a_capture_and_the_element_tree_describe_the_screen(desktop, page):
    page.show(FORM + "<p style='margin-top: 2000px'>far below")
    ship = desktop.find("发 货")
    eventually(lambda: desktop.foreground().title == "订单 8812")
    started, screen = datetime.now(UTC), desktop.settle()
    assert (screen.resolution, screen.scale, screen.window.app) == ((1000, 640), 1, "Chromium")
    assert screen.at >= started
    assert screen.image.getpixel((ship.box[0] + 3, ship.box[1] + 3)) == (0x25, 0x63, 0xEB)
    assert desktop.windows() == [screen.window]

    elements = {each.id: each for each in desktop.elements()}
    facts = {(each.role, each.label, each.value, each.enabled, each.checked) for each in elements.values()}
    assert facts >= {
        ("textbox", "预算", "10000", True, False),
        ("button", "确认", None, False, False),
        ("checkbox", "加急", None, True, True),
        ("password", "密码", None, True, False),
    }
    assert elements[ship.parent].role == "document"
    assert not desktop.find_all("far below")


def test_clicks_land_by_element_id_point_and_box(desktop, page):
    page.show(FORM)
    page.js("presses = []; addEventListener('mousedown', event => presses.push(event.timeStamp))")
    ship = desktop.find("发货")
    state = desktop.click(ship.id)
    assert (state.pointer, state.last_action) == (ship.center, "click '发货' in Chromium")
    desktop.right_click(ship.box)
    desktop.double_click(ship.center)
    eventually(lambda: "dblclick ship" in page.events)
    assert page.events == ["click ship", "contextmenu ship", "click ship", "click ship", "dblclick ship"]
    *_, first, second = page.js("presses")
    assert second - first >= 20  # with one timestamp, they would be no double click


def test_a_dialog_is_topmost_and_controls_that_overlap_have_no_role(desktop, page):
    over = "position: absolute; left: 20px; width: 200px; height: 40px; margin: 0"
    page.show(
        f"<input aria-label=备注 style='{over}; top: 20px'><button style='{over}; top: 20px'>删除</button>"
        f"<input aria-label=预算 style='{over}; top: 120px; width: 60px'>"
        f"<div role=dialog aria-label=提示 style='{over}; top: 120px'></div>"
    )
    doubtful, covered = (desktop.resolve(desktop.find(label)) for label in ("备注", "预算"))
    assert (doubtful.role, doubtful.label) == ("", "备注 / 删除")
    assert (covered.role, covered.label) == ("dialog", "提示")


def test_a_drag_moves_a_slider_and_keys_reach_the_page(desktop, page):
    page.show("<input id=r type=range value=0 aria-label=level style='width: 200px'>")
    x, y, width, height = desktop.find("level").box
    desktop.drag((x + 6, y + height // 2), (x + width + 20, y + height // 2))
    eventually(lambda: page.js("r.value") == "100")
    desktop.press("Left")
    eventually(lambda: page.js("r.value") == "99")


def test_typing_keeps_every_character_and_the_clipboard_and_can_be_undone(desktop, page):
    page.show(FORM)
    subprocess.run(["xclip", "-selection", "clipboard"], input="我的".encode(), stdout=subprocess.DEVNULL)
    desktop.type("一万五 <b>&", into=desktop.find("预算"))
    assert (page.js("f.value"), desktop.clipboard()) == ("一万五 <b>&", "我的")
    desktop.type("Ab 1", paste=False)
    eventually(lambda: page.js("f.value") == "一万五 <b>&Ab 1")

    assert desktop.undo_last_action()
    assert page.js("f.value") == "一万五 <b>&"
    assert desktop.undo_last_action()
    assert page.js("f.value") == "10000"
    assert desktop.undo_last_action().detail == "There is no action to undo."


def test_undo_leaves_a_field_alone_that_someone_has_changed_since(desktop, page):
    page.show(FORM)
    desktop.type("12000", into=desktop.find("预算"))
    page.change("f.value = '777'")
    undone = desktop.undo_last_action()
    assert not undone and "changed" in undone.detail
    assert page.js("f.value") == "777"


def test_a_scroll_that_hit_the_end_of_the_page_is_undone_exactly(desktop, page):
    page.show("".join(f"<div style='height: 40px'>row {n}</div>" for n in range(20)))
    middle = desktop.find("row 3").center
    desktop.scroll(1, at=middle)
    eventually(lambda: page.js("scrollY"))
    desktop.settle()
    start = page.js("scrollY")
    page.change(
        f"document.body.style.cssText = `margin: 20px 20px 0; height: ${{innerHeight - 20 + {start} * 4}}px`"
    )
    desktop.scroll(9, at=middle)
    eventually(lambda: page.js("scrollY") == start * 4)
    assert desktop.undo_last_action()
    assert page.js("scrollY") == start


def test_a_click_is_undone_only_by_what_the_caller_registered(desktop, page):
    page.show(FORM)
    calls = []
    desktop.click(desktop.find("发货"), undo=lambda: (desktop.press("tab"), calls.append("recalled")))
    assert desktop.undo_last_action() and calls == ["recalled"]
    assert desktop.undo_last_action().detail == "There is no action to undo."

    desktop.click(desktop.find("发货"), undo=lambda: calls.append("too early"))
    desktop.click(desktop.find("发货"))
    for _ in range(2):
        undone = desktop.undo_last_action()
        assert not undone and "click '发货'" in undone.detail
    assert calls == ["recalled"]


def test_the_allow_list_stops_each_kind_of_action(desktop, page):
    page.show(FORM)
    ship = desktop.find("发货")
    with other_application(desktop) as content:
        eventually(lambda: desktop.foreground().app == "Ledger")
        assert desktop.applications() == ["Chromium", "Ledger"]
        inside = (850, 100)
        for act in (
            lambda: desktop.click(inside),
            lambda: desktop.scroll(1, at=inside),
            lambda: desktop.drag(ship, inside),
            lambda: desktop.type("1"),
            lambda: desktop.press("backspace"),
        ):
            with pytest.raises(NotAllowed, match=r"'Ledger' is not on the allow-list \(chromium\)"):
                act()
        assert content() == "4200"
    with pytest.raises(NotAllowed, match="No window"):
        desktop.click((900, 600))
    assert page.events == []


def test_a_window_that_is_not_allowed_is_covered_left_out_and_named(desktop, page):
    page.show(FORM)
    ship = desktop.find("发货")
    with other_application(desktop, "220x120+400+200"), Desktop(["*"]) as everything:
        ledger = eventually(lambda: (front := desktop.foreground()).app == "Ledger" and front)
        assert (ledger.title, everything.foreground().title) == ("", "Petty cash")
        assert desktop.elements() == desktop.elements(ledger, ocr=True) == []
        assert desktop.element_at((500, 220)) is None
        assert (
            ledger.frame[1] < ledger.box[1]
            and len(everything.settle().crop(ledger.frame).getcolors(9999)) > 2
        )
        screen = desktop.capture()
        assert len(screen.crop(ledger.frame).getcolors()) == 1
        assert screen.image.getpixel((ship.box[0] + 3, ship.box[1] + 3)) == (0x25, 0x63, 0xEB)


def test_a_window_without_an_accessibility_tree_is_read_by_ocr_and_its_field_restored(desktop):
    with other_application(desktop) as content, Desktop(["ledger"], patience=30) as ledger:
        eventually(lambda: ledger.foreground().app == "Ledger")
        assert ledger.find("Balance").source == "ocr"
        field = ledger.find("4200")
        ledger.type("99", into=field.id)
        assert content() == "99"
        assert ledger.undo_last_action()
        assert content() == "4200"


def test_bad_targets_and_keys_are_refused_before_anything_is_sent(desktop, page):
    page.show(FORM + "<button>保存</button><button>保存</button>")
    ship = desktop.find("发货")
    page.change("document.getElementById('ship').textContent = '退款'")
    desktop.find("退款")
    for act, message in (
        (lambda: desktop.click(ship), "'发货' is no longer at"),
        (lambda: desktop.click("e000"), "no element with the id"),
        (lambda: desktop.click((5000, 10)), "outside the screen, which is 1000 x 640"),
        (lambda: desktop.click((1, 2, 3)), "neither a point"),
        (lambda: desktop.click(desktop.find("确认")), "is disabled"),
        (lambda: desktop.find("保存"), "2 elements fit"),
        (lambda: desktop.press("ctl+s"), "no key 'ctl'"),
        (lambda: desktop.type("你", paste=False), "Leave paste on"),
        (lambda: desktop.scroll(10**6, at=(99, 99)), "1 to 100"),
        (lambda: Desktop(["*"], monitor=9), "no monitor 9"),
    ):
        with pytest.raises(DesktopError, match=message):
            act()
    desktop.patience = 0
    with pytest.raises(ElementNotFound, match="labelled '没有'"):
        desktop.find("没有")
    assert page.events == []


def test_the_pointer_in_a_corner_stops_the_agent(desktop, page):
    page.show(FORM)
    ship = desktop.find("发货")
    output("xdotool", "mousemove", "0", "0")
    with pytest.raises(Aborted):
        desktop.click(ship)
    assert page.events == []


@pytest.mark.parametrize(
    ("names", "message"),
    [({"DISPLAY": ""}, "DISPLAY is not set"), ({"DISPLAY": "", "WAYLAND_DISPLAY": "wayland-0"}, "Wayland")],
)
def test_wayland_and_no_display_are_named(monkeypatch, names, message):
    for name, value in {"WAYLAND_DISPLAY": "", "XDG_SESSION_TYPE": "", **names}.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(NoDisplay, match=message):
        Desktop(["*"])


CLICK_ON_THE_SECOND_MONITOR = """
from handraise.desktop import Desktop
with Desktop(["chromium"], monitor=2, patience=60) as desktop:
    desktop.click((300, 300))  # with no window manager, keys go where the pointer is
    dot = desktop.find("dot")
    screen = desktop.settle()
    desktop.click(dot)
    print(screen.scale, screen.resolution, dot.box[2], screen.image.getpixel(dot.center))
"""


@pytest.mark.parametrize("scale", [1.5, 2.0])
def test_a_tiny_target_is_hit_on_a_scaled_second_monitor_without_a_window_manager(monkeypatch, scale):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:  # noqa: SIM117
        with x_display(Path(folder), "1400x600", window_manager=False) as names:
            for name, value in names.items():
                monkeypatch.setenv(name, value)
            output("xrandr", "--setmonitor", "left", "600/160x600/160+0+0", "screen")
            output("xrandr", "--setmonitor", "right", "800/210x560/150+600+40", "none")
            output("xrdb", "-nocpp", "-merge", input=f"Xft.dpi: {96 * scale:.0f}\n")
            place = f"--window-position={660 / scale:.0f},{60 / scale:.0f}"
            with scripted_chromium(
                f"--force-device-scale-factor={scale}", place, "--window-size=340,240"
            ) as page:
                page.show(
                    "<button id=dot aria-label=dot "
                    "style='width: 4px; height: 4px; padding: 0; margin: 30px 250px'>"
                )
                said = output(sys.executable, "-c", CLICK_ON_THE_SECOND_MONITOR, env=os.environ)
                assert said == f"{scale} (800, 560) {4 * scale:.0f} (37, 99, 235)"
                eventually(lambda: "click dot" in page.events)
