"""What the card says of a control, and of what came of using it."""

import json

import pytest

from handraise.agent_runtime.browser.entry import agrees
from handraise.agent_runtime.guarding.model import Element
from handraise.browser import Action
from tests.agent_runtime.browser.site import person, picture, yes
from tests.agent_runtime.desktop.screen import waiting

COMPONENT = """<script>customElements.define("x-button", class extends HTMLElement {
  constructor() {
    super();
    this.attachShadow({mode: "open"}).innerHTML =
      "<button style='text-transform: uppercase'><i aria-hidden=true>×</i><slot></slot></button>";
  }
})</script>
<p>Order 81 <x-button id=bare>Delete</x-button> <x-button id=wrapped><b>Delete</b> all</x-button>"""


@pytest.mark.parametrize(
    "field",
    [
        "<label>API key * <input id=f value=old-s3cr3t></label>",
        "<label>Security code (CVV) <input id=f value=old-s3cr3t></label>",
        "<label>Password again: <input id=f value=old-s3cr3t></label>",
        "<label>Value <input id=f name=client_secret value=old-s3cr3t></label>",
        "<label>Digits <input id=f autocomplete=one-time-code value=old-s3cr3t></label>",
    ],
)
def test_a_field_that_says_it_is_secret_is_never_shown(bot, site, page, show, guard, field):
    show(f"<form>{field}<button type=button id=save>Save</button></form>")
    with person(bot, site, yes(), yes()) as asked:
        typed = guard.type("fill", "Fill it in?", "new-s3cr3t", "#f")
        assert typed and guard.click("save", "Save?", "#save")
    assert page.input_value("#f") == "new-s3cr3t" and "s3cr3t" not in json.dumps(asked)
    x, y, width, height = typed.element.box
    for request in asked:
        assert len(picture(bot, request).crop((x + 6, y + 6, x + width - 6, y + height - 6)).getcolors()) == 1


@pytest.mark.parametrize(
    ("target", "name"), [("#bare", "Delete"), ("#bare button", "Delete"), ("#wrapped button", "Delete all")]
)
def test_a_slotted_button_has_its_accessible_name(bot, site, page, show, guard, target, name):
    show(COMPONENT)
    assert page.get_by_role("button", name=name, exact=True).count() == 1
    with person(bot, site, yes()) as asked:
        assert guard.click("click", "Click?", target)
    assert (asked[0]["args"]["element"], asked[0]["signals"]["role"]) == (name, "button")


def test_a_click_whose_question_was_dismissed_is_not_done(bot, site, page, show, guard):
    show("""<button id=b onclick="if (confirm('Really?')) document.title = 'Deleted'">Delete</button>""")
    with person(bot, site, yes(), yes()) as asked:
        outcome = guard.click("delete", "Delete?", "#b")
        assert outcome.status == "failed" and "'Really?'" in outcome.detail
        page.on("dialog", lambda dialog: dialog.accept())
        assert guard.click("delete", "Delete?", "#b") and page.title() == "Deleted"
    assert [bot.read(each)["claims"]["act"]["ok"] for each in asked] == [False, True]


@pytest.mark.parametrize(
    "script",
    [
        "box.oninput = () => box.nextElementSibling?.focus()",
        "box.onkeyup = () => setTimeout(() => box.nextElementSibling?.focus())",
        "",
    ],
    ids=["at once", "later", "never"],
)
def test_a_code_fills_its_six_boxes_and_is_on_no_later_card(bot, site, page, show, guard, script):
    boxes = "<input maxlength=1 size=1 aria-label=Digit>" * 6
    show(
        f"<form>{boxes}<button id=go>Go</button></form>"
        f"<script>for (const box of document.forms[0]) {{ {script} }}</script>"
    )
    with person(bot, site, yes(verdict="answer", values={"text": "481576"}), yes()) as asked:
        assert guard.fill("code", "The code?", page.get_by_label("Digit").first, secret=True)
        assert guard.click("go", "Go?", "#go")
    assert [each.input_value() for each in page.get_by_label("Digit").all()] == list("481576")
    assert not any(each.isdigit() for each in asked[1]["context"]["Around it"])


@pytest.mark.parametrize(
    "field",
    [
        "maxlength=3",
        "oninput=\"value = value.replace('.', '')\"",
        "maxlength=2 oninput='value.length == 2 && pay.focus()'",
    ],
)
def test_a_field_that_changes_the_text_has_failed_and_keeps_none_of_it(page, show, guard, field):
    show(f"<input id=f aria-label=Amount value=7 {field}><button id=pay>Pay</button>")
    outcome = guard.type("free", "?", "12.50 ", "#f")
    assert (outcome.status, page.input_value("#f"), page.evaluate("clicks")) == ("failed", "7", [])


@pytest.mark.parametrize(
    ("held", "wanted", "expected"),
    [
        ("¥ 1,200.00", "1200", True),
        ("1.200,50 €", "1200.5", True),
        ("138-0013-8000", "13800138000", True),
        ("(415) 555-0100", "4155550100", True),
        ("4111 1111", "41111111", True),
        ("AB-12", "ab12", True),
        ("12.00", "1200", False),
        ("1.200", "1200", False),
        ("12,00", "1200", False),
        ("5", "-5", False),
        ("-5", "5", False),
        ("15", "1,5", False),
        ("12", "012", False),
        ("", "0", False),
    ],
)
def test_a_field_may_dress_a_text_up_but_not_change_it(held, wanted, expected):
    assert agrees(held, wanted) is expected


def test_what_cannot_be_used_is_not_asked_about(bot, show, guard):
    show("<input id=f readonly aria-label=Total><select id=s><option>A<option disabled>B</select>")
    assert (
        guard.type("a", "?", "1", "#f").detail == guard.fill("a", "?", "#f").detail == "'Total' is read-only."
    )
    assert "is disabled" in guard.select("a", "?", "#s", "B").detail and not waiting(bot)


@pytest.mark.parametrize(
    "style", ["position: absolute; z-index: -1", "display: none", "position: absolute; left: -999px"]
)
def test_a_styled_checkbox_is_clicked_by_its_label_and_not_the_link_in_it(
    bot, site, page, show, guard, style
):
    show(f"""<input type=checkbox id=c style="{style}">
      <label for=c style="position: relative; padding-left: 24px">I
      <a href=#terms>accept the terms</a></label>""")
    with person(bot, site, yes()) as asked:
        assert guard.click("agree", "?", "#c")
    assert asked[0]["context"]["Element"] == "checkbox “I accept the terms”"
    assert page.evaluate("[c.checked, location.hash]") == [True, ""]


def test_options_with_one_label_are_told_apart_by_value(bot, site, page, show, guard):
    options = "<option value=a1>Wang Wei<option value=b2>Wang Wei<option value=c3>Li Na"
    show(f"<select id=one>{options}</select><select id=many multiple>{options}</select>")
    with person(bot, site, yes()) as asked:
        assert guard.select("pick", "?", "#one", "b2") and page.input_value("#one") == "b2"
    assert asked[0]["args"]["value"] == "Wang Wei (b2)"
    assert guard.undo() and page.input_value("#one") == "a1"
    assert "Wang Wei (a1), Wang Wei (b2)" in guard.select("free", "?", "#one", "Wang Wei").detail
    assert guard.select("free", "?", "#many", ["b2", "Li Na"])
    assert page.evaluate("[...many.selectedOptions].map((each) => each.value)") == ["b2", "c3"]


def test_going_to_a_download_is_done(site, page, show, guard):
    show("Reports")
    site.pages["/march.csv"] = "a,b"
    with page.expect_download() as download:
        outcome = guard.goto("free", "?", "/march.csv")
    assert (
        outcome and "downloaded 'march.csv'" in outcome.detail and download.value.path().read_text() == "a,b"
    )


def test_a_drag_is_checked_at_both_ends_and_reaches_below_the_fold(bot, site, page, show, guard):
    show("""<p id=card draggable=true>INV-7</p><div style="height: 1500px"></div>
      <p id=bin ondragover="return false" ondrop="dropped = true">Paid</p>""")
    with person(bot, site, yes("bin.textContent = 'Trash'"), yes()) as asked:
        assert guard.drag("move", "?", "#card", "#bin")
    assert [each["args"] for each in asked] == [{"element": "INV-7", "to": to} for to in ("Paid", "Trash")]
    assert page.evaluate("dropped") and guard.act("free", "?", Action("scroll", (400, 300), down=-50))
    page.wait_for_function("scrollY == 0")


def test_a_control_with_no_label_is_named_by_its_role_and_place():
    field = Element(label="", role="textbox", box=(0, 0, 40, 20), read_only=True)
    assert field.refuses("type") == "the textbox at (20, 10) is read-only."
