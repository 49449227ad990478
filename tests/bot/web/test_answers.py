"""Every kind of answer, from a client that runs no script."""

from decimal import Decimal

from tests.bot.web.browsing import picture, words

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
REFUND = {"args": {"order": "8812", "amount": 1200}, "editable": {"amount": {"maximum": 5000}}}
LADDER = [{"name": "default", "steps": [{"to": ["finance"], "wait": "1h"}, {"to": ["risk"]}]}]


def test_the_page_shows_all_but_secrets(world, visitor):
    args = {
        "phone": "13800138000",
        "command": f"deploy {TOKEN} {'x' * 9000} --wipe",
        "file": "a\u202egpj.exe",
    }
    request = world.start().submit(args=args, editable=list(args), before={"phone": "13900139000"})
    response = visitor("mei").get(request["url"])
    assert TOKEN not in response.text and "\u202e" not in response.text
    for text in ("13900139000 → 13800138000", "--wipe", "a\\u202egpj.exe"):
        assert text in words(response)


def test_a_form_and_its_errors_show_no_secret(world, visitor):
    field = {"enum": [TOKEN, "none"], "title": f"Keep {TOKEN}?", "description": TOKEN}
    request = world.start().submit(kind="input", form={"properties": {"key": field}}, task=TOKEN)
    mei = visitor("mei")
    refused = mei.answer(request, f0="another")
    assert "Pick one of" in refused.text and TOKEN not in refused.text
    assert TOKEN not in mei.answer(request, f0=0).text
    assert world.read(request)["decision"]["values"] == {"key": TOKEN}


def test_an_edit_is_checked_at_its_field_and_reaches_the_agent(world, visitor):
    request = world.start().submit(**REFUND)
    mei = visitor("mei")
    for text, error in [("9000", "Enter 5000 or less"), ("", "This is required"), ("1,50", "Enter a number")]:
        response = mei.answer(request, f0=text, feedback="My note")
        assert response.status_code == 422 and f'id="f0-error">{error}' in response.text
        assert f'value="{text}"' in response.text and "My note" in response.text
    assert "Approved by mei · with changes" in words(
        mei.answer(request, f0="１,500", feedback="Plus\r\npostage")
    )
    decision = world.read(request)["decision"]
    assert (decision["args"]["amount"], decision["via"], decision["feedback"]) == (
        1500,
        "web",
        "Plus\npostage",
    )


def test_reject_send_back_and_a_reason_that_the_rule_wants(world, visitor):
    world.start(rules=[LADDER[0] | {"require_reason": True}])
    mei = visitor("mei")
    for verdict, status in [("reject", "rejected"), ("return", "returned")]:
        request = world.submit(**REFUND)
        assert 'id="feedback-error"' in mei.answer(request, verdict).text
        mei.answer(request, verdict, feedback="Too much", f0="1200")
        assert (world.case(request).status, world.case(request).decision.feedback) == (status, "Too much")


def test_a_form_without_a_verdict_or_revision_decides_nothing(world, visitor):
    request = world.start().submit(**REFUND)
    mei = visitor("mei")
    assert mei.answer(request, "", f0="1").status_code == 422
    assert mei.answer(request, revision="one").status_code == 422
    assert mei.answer(request, revision="\x1c9").status_code == 409
    assert mei.answer(request, feedback="x" * 1_100_000).status_code == 413
    assert world.case(request).is_open


def test_a_choice(world, visitor):
    options = ["Save", {"id": "other", "label": "Something else", "needs_text": True}]
    request = world.start().submit(kind="choose", options=options, suggested="Save")
    mei = visitor("mei")
    assert " checked" not in mei.get(request["url"]).text
    assert 'id="choice-error"' in mei.answer(request).text
    assert 'id="feedback-error"' in mei.answer(request, choice=1).text
    assert "Answered by mei · Something else" in words(mei.answer(request, choice=1, feedback="Export"))
    assert world.read(request)["decision"]["choice"] == "other"


def test_a_form_keeps_what_was_typed_except_its_secret(world, visitor):
    properties = {
        "code": {"type": "string", "writeOnly": True},
        "price": {"type": "number", "minimum": 1},
        "size": {"enum": ["S", "L"]},
        "gift": {"type": "boolean"},
        "day": {"type": "string", "format": "date"},
    }
    request = world.start().submit(
        kind="input", form={"properties": properties, "required": list(properties)}
    )
    mei, typed = visitor("mei"), {"f0": "zq-7731", "f1": "9.90", "f2": 1, "f3": 1, "f4": "2027-03-31"}
    refused = mei.answer(request, **typed | {"f1": "0", "f3": ""})
    assert 'id="f1-error"' in refused.text and 'id="f3-error"' in refused.text
    assert "2027-03-31" in refused.text and "zq-7731" not in refused.text
    assert 'id="f0-again" >Type this again' in refused.text
    assert "zq-7731" not in mei.answer(request, **typed).text
    values = {"code": "zq-7731", "price": Decimal("9.90"), "size": "L", "gift": False, "day": "2027-03-31"}
    assert world.read(request)["decision"]["values"] == values


def test_a_note_for_the_task_then_stopping_it(world, visitor):
    world.start()
    first, second, third = (world.submit(task="../orders 1", goal="Clear the queue") for _ in range(3))
    mei = visitor("mei")
    mei.answer(first, feedback="Never refund postage", scope="for_task")
    mei.answer(second, "stop")
    world.run_periodic_jobs()
    assert world.case(third).status == "cancelled"
    page = mei.read("/task", agent="order-bot", id="../orders 1")
    for text in ("Clear the queue", "mei: Never refund postage", "mei stopped the task", "Approved by mei"):
        assert text in page


def test_escalate_resume_and_undo(world, visitor):
    world.start(
        rules=[{**LADDER[0], "name": "small", "when": "action == 'tip'", "autonomy": "notify"}, *LADDER]
    )
    request, done = world.submit(timeout=60), world.submit(action="tip", undo_for=600)
    mei, ada = visitor("mei"), visitor("ada")
    assert "Step 2: asked lena" in words(mei.answer(request, "escalate"))
    world.advance(minutes=2)
    assert "Resume" in ada.read(request["url"]) and "Send back" not in ada.read(request["url"])
    ada.answer(request, "resume")
    assert world.case(request).status == "pending"
    assert 'value="undo"' in mei.get(done["url"]).text
    mei.answer(done, "undo")
    assert world.read(done)["undo"]["by"] == "mei"


def test_a_correction_by_label_or_typed_point(world, visitor):
    request = world.start().submit(screenshot=picture(400, 200))
    mei = visitor("mei")
    for x, y in [("400", "10"), ("10", ""), ("-1", "1")]:
        assert 'id="point-error"' in mei.answer(request, "return", x=x, y=y).text
    mei.answer(request, "return", label=" Cancel ", x="399", y="0")
    assert world.read(request)["decision"]["correction"] == {"label": "Cancel", "point": [399, 0]}


def test_a_quorum_and_a_stale_revision(world, visitor):
    request = world.start(rules=[LADDER[0] | {"approvals": 2}]).submit(**REFUND)
    mei, omar = visitor("mei"), visitor("omar")
    assert "Your approval is counted" in words(mei.answer(request, f0="1500"))
    stale = omar.answer(request, f0="1200", feedback="Fine")
    assert stale.status_code == 409 and "changed after you saw it" in words(stale)
    assert 'value="1500"' in stale.text and "Fine" in stale.text
    assert "Approved by mei, omar" in words(omar.answer(request, revision=2, f0="1500"))
    assert [each.detail["reason"] for each in world.events(request, "refused")] == ["stale"]


def test_an_outage_is_a_page_that_says_so(world, visitor):
    world.start()
    mei = visitor("mei")
    world.redis.kill()
    response = mei.get("/")
    assert response.status_code == 503 and "cannot reach its store" in words(response)


def test_an_edit_keeps_the_invisible_characters_that_the_box_spelt_out(world, visitor):
    request = world.start().submit(args={"text": "Hi 👩\u200d💻"}, editable=["text"])
    mei = visitor("mei")
    assert 'value="Hi 👩\\u200d💻"' in mei.get(request["url"]).text
    mei.answer(request, f0="Hello 👩\\u200d💻")
    assert world.case(request).args == {"text": "Hello 👩\u200d💻"}


def test_errors_use_labels_and_a_typo_stays_out_of_the_timeline(world, visitor):
    properties = {
        "zip_code": {"type": "string", "title": "Postcode", "pattern": "^[0-9]{6}$"},
        "to": {"type": "string", "title": "Send to", "format": "email"},
    }
    request = world.start().submit(kind="input", form={"properties": properties, "required": ["to"]})
    mei = visitor("mei")
    page = words(mei.answer(request, f0="12", f1="mei@"))
    assert "Postcode: This is not in" in page and "Send to: Enter an email address" in page
    assert not any(text in page for text in ("zip_code", "[0-9]", "was refused"))
    assert len(world.events(request, "refused")) == 1
    mei.answer(request, "return", f0="12", f1="", feedback="Which one?")
    assert world.case(request).decision.feedback == "Which one?\nzip_code = 12"


def test_undo_is_for_admins_and_the_requester_too_and_after_a_persons_yes(world, visitor):
    world.start()
    for person in ("ada", "otto", "omar"):
        request, client = world.submit(undo_for=600, requester="otto"), visitor(person)
        world.decide(request)
        assert 'value="undo"' not in visitor("audra").get(request["url"]).text
        assert 'value="undo"' in client.get(request["url"]).text
        page = client.answer(request, "undo").text
        assert world.read(request)["undo"]["by"] == person
    assert (
        'class="tag plain">Undo asked' in page
        and 'id="banner"' in page
        and 'notice yes" id="banner' not in page
    )
