"""Three component libraries, worked by plain Playwright on one page and by the guard on another."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from handraise.browser import Guard
from handraise.testing import ScriptedClient, approve
from tests.node import PACKAGES, node

# A role, a name, and what is done: a click, unless there is a text, ("select", option) or ("drag", pixels).
STEPS = {
    "shoelace": [
        ("button", "Save"), ("button", "Delete"), ("link", "Help"), ("checkbox", "Send a copy"),
        ("switch", "Urgent"), ("textbox", "Payee", "王梅"), ("spinbutton", "Amount", "12.5"),
        ("textbox", "Due", "2027-03-17"), ("textbox", "Note", "two\nlines"), ("radio", "Fast"),
        ("radio", "Large"), ("combobox", "Currency"), ("option", "Dollar"), ("slider", "Share", "30"),
        ("slider", "Stars"), ("tab", "Paid"), ("button", "More"), ("button", "Actions"),
        ("menuitemcheckbox", "Archive"), ("treeitem", "Ledger"),
    ],
    "element-plus": [
        ("button", "保存 3"), ("link", "Help"), ("textbox", "Payee", "王梅"),
        ("spinbutton", "Amount", "12.5"), ("button", "increase number"), ("textbox", "Price", "48000"),
        ("textbox", "Note", "late"), ("switch", "Urgent"), ("combobox", "Currency", "Dol"),
        ("option", "Dollar"), ("slider", "Share", ("drag", 200)), ("combobox", "Due"),
        ("gridcell", "17"), ("checkbox", "Send a copy"), ("radio", "Slow"), ("radio", "Fast"),
        ("tab", "Paid"), ("button", "Go to next page"), ("treeitem", "Ledger"),
    ],
    "bootstrap": [
        ("button", "Inbox 3 unread"), ("button", "Close"), ("button", "Submit"),
        ("textbox", "Payee", "王梅"), ("spinbutton", "Amount", "12.5"), ("switch", "Urgent"),
        ("checkbox", "Send a copy"), ("radio", "Fast"), ("combobox", "Currency", ("select", "Dollar")),
        ("slider", "Share", "30"), ("textbox", "Due", "2027-03-17"), ("tab", "Paid"),
        ("button", "Actions"), ("link", "Archive"),
    ],
}  # fmt: skip
CONTROL = re.compile(
    r'- \'?(button|link|checkbox|switch|radio|textbox|spinbutton|combobox|slider|tab|treeitem) "([^"]+)"'
)


def load(context, library):
    def serve(route):
        path = route.request.url.partition("/npm/")[2]
        page = Path(__file__).with_name("libraries").joinpath(f"{library}.html").read_text("utf-8")
        if path:
            route.fulfill(path=PACKAGES / path)
        else:
            route.fulfill(content_type="text/html; charset=utf-8", body=f"<!doctype html>{page}")

    page = context.new_page()
    page.route("**/*", serve)
    page.goto("http://shop.test/")
    page.get_by_role("tab", name="Paid").wait_for()
    return page


def find(page, role, name):
    return page.get_by_role(role, name=re.compile(rf"^\W*{name}$"))


def by_playwright(control, how):
    if isinstance(how, str):
        control.fill(how)
    elif how and how[0] == "select":
        control.select_option(how[1])
    elif how:
        control.hover()
        control.page.mouse.down()
        control.page.mouse.move(*beside(control, how[1]), steps=3)
        control.page.mouse.up()
    elif control.evaluate("(el) => el.matches('input:is([type=checkbox], [type=radio])')"):
        control.evaluate_handle("(el) => el.labels[0]").as_element().click()  # A styled one is under it.
    else:
        control.click()


def by_guard(guard, control, how):
    if isinstance(how, str):
        return guard.type("a", "?", how, control)
    if how and how[0] == "select":
        return guard.select("a", "?", control, how[1])
    return guard.drag("a", "?", control, beside(control, how[1])) if how else guard.click("a", "?", control)


def beside(control, pixels):
    box = control.bounding_box()
    return box["x"] + box["width"] / 2 + pixels, box["y"] + box["height"] / 2


@pytest.mark.parametrize("library", STEPS)
def test_the_guard_does_what_playwright_does_under_the_same_names(browser, library):
    node()
    with browser.new_context(viewport={"width": 700, "height": 900}, reduced_motion="reduce") as context:
        context.set_default_timeout(15_000)
        plain = load(context, library)
        for role, name, *how in STEPS[library]:
            by_playwright(find(plain, role, name), *how or [None])
        page, client = load(context, library), ScriptedClient(lambda _: approve())
        guard, faults = Guard(page, client, patience=10), []
        named = set(CONTROL.findall(page.locator("body").aria_snapshot()))
        assert len(named) > 12
        for role, name in named:
            if (label := guard.element(page.get_by_role(role, name=name, exact=True).first).label) != name:
                faults.append((role, name, label))
        for role, name, *how in STEPS[library]:
            outcome = by_guard(guard, find(page, role, name), *how or [None])
            if not outcome or not outcome.element.label.endswith(name):
                faults.append((role, name, outcome.detail))
        assert faults == []
        assert "disabled" in guard.click("a", "?", find(page, "button", "Locked")).detail
        assert "read-only" in guard.type("a", "?", "1", find(page, "textbox", "Total")).detail
        expect(page.locator("body")).to_match_aria_snapshot(
            plain.locator("body").aria_snapshot(), timeout=10_000
        )
