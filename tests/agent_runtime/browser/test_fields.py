"""What the card says of a control, and of what came of using it."""

import json

import pytest

from tests.agent_runtime.browser.site import person, picture, yes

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
