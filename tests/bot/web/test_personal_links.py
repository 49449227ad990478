import base64
import hmac
import re

from handraise.bot.cards.links import personal_link
from tests.bot.web.browsing import picture, words
from tests.world import BASE

YES = {"verdict": "yes", "revision": 1, "confirm": "yes"}
STEPS = [{"to": ["finance"], "via": ["email"]}]


def test_a_link_decides_as_its_person_and_then_shows_the_outcome(world, smtp, visitor):
    request = world.start().submit(args={"amount": 1200}, screenshot=picture())
    link, client = smtp.expect_card("mei@example.com").link, visitor()
    assert "amount 1200" in client.read(link)
    assert client.get(f"{link}/screenshot").headers["content-type"] == "image/png"
    assert "Approved by mei" in words(client.post(link, data=YES, follow_redirects=True))
    decision = world.read(request)["decision"]
    assert (decision["by"], decision["via"]) == (["mei"], "email")
    late = client.post(smtp.expect_card("omar@example.com").link, data=YES | {"verdict": "reject"})
    assert late.status_code == 409 and "Approved by mei" in words(late)
    assert not client.cookies and client.get(request["url"]).status_code == 303
    world.advance(days=8)
    assert "Approved by mei" in client.read(link) and "1200" not in client.read(link)
    assert client.get(f"{link}/screenshot").status_code == 404


def test_no_button_works_without_the_tick(world, smtp, visitor):
    request = world.start().submit(task="t")
    link, client = smtp.expect_card("mei@example.com").link, visitor()
    before = world.case(request)
    for verdict in ("", "yes", "reject", "return", "stop", "escalate", "undo", "resume"):
        assert client.post(link, data={"verdict": verdict, "revision": 1}).status_code == 422
    assert world.case(request) == before


def test_a_link_is_judged_at_the_click(world, smtp, visitor):
    request = world.start().submit()
    link, client = smtp.expect_card("mei@example.com").link, visitor()
    for broken in (link[:-6], link + "AAAA", personal_link(world.commands.setup, request["id"], "otto")):
        assert client.get(broken).status_code == client.post(broken, data=YES).status_code == 404
    world.configure(roles={"finance": ["omar"]})
    assert client.post(link, data=YES).status_code == 403
    world.configure(people={"omar": BASE["people"]["omar"]})
    assert client.get(link).status_code == 404
    assert world.case(request).is_open


def test_a_rule_can_demand_a_sign_in(world, smtp, visitor):
    world.start(rules=[{"name": "strict", "require_sign_in": True, "steps": STEPS}])
    request = world.submit(screenshot=picture())
    link, client = smtp.expect_card("mei@example.com").link, visitor()
    for response in (
        client.get(link, follow_redirects=True),
        client.post(link, data=YES, follow_redirects=True),
    ):
        assert response.url.params["next"] == f"/requests/{request['id']}" and "Refund" not in response.text
    assert client.get(f"{link}/screenshot").status_code == 404
    assert world.case(request).is_open
    assert visitor("mei").get(link, follow_redirects=True).url == request["url"]


def test_an_edit_cannot_carry_a_link_into_a_rule_that_demands_a_sign_in(world, smtp, visitor):
    strict = {"name": "strict", "when": "args.amount > 100", "require_sign_in": True, "steps": STEPS}
    world.start(rules=[strict, {"name": "lax", "steps": STEPS}])
    request = world.submit(args={"amount": 5}, editable=["amount"])
    response = visitor().post(smtp.expect_card("mei@example.com").link, data=YES | {"f0": "500"})
    assert response.status_code == 403 and "needs a real sign-in" in words(response)
    assert world.case(request).args == {"amount": 5}


def test_a_link_dies_with_its_address_and_one_of_the_first_release_still_opens(world, smtp, visitor):
    request = world.start().submit()
    world.run_periodic_jobs()
    claim = f"{request['id']} mei".encode()
    signature = hmac.digest(world.commands.setup.keyring.derive("personal links")[0], claim, "sha256")
    released = f"/a/{base64.urlsafe_b64encode(signature + claim).decode().rstrip('=')}"
    links, client = (smtp.expect_card("mei@example.com").link, released), visitor()
    assert [client.get(link).status_code for link in links] == [200, 200]
    world.configure(people=BASE["people"] | {"mei": {"email": "mei@new.example.com"}})
    assert client.post(links[0], data=YES).status_code == 404
    assert client.post(personal_link(world.commands.setup, request["id"], "mei"), data=YES).status_code == 303


def test_a_link_gives_one_answer_to_a_revision(world, smtp, visitor):
    world.start(rules=[{"name": "two", "approvals": 2, "steps": STEPS}])
    request = world.submit(args={"amount": 5}, editable=["amount"])
    link, client = smtp.expect_card("mei@example.com").link, visitor()
    page = client.post(link, data=YES, follow_redirects=True).text
    assert re.findall('name="verdict" value="([^"]*)', page) == ["revoke"]
    for again in ({"f0": "500"}, {"verdict": "reject"}):
        assert client.post(link, data=YES | again).status_code == 409
    assert world.case(request).is_open and world.case(request).revision == 1
    world.decide(request, "omar", args={"amount": 6})
    client.post(link, data=YES | {"revision": 2})
    assert world.case(request).status == "approved"


def test_a_link_takes_its_yes_back_and_stays_spent(world, smtp, visitor):
    world.start(rules=[{"name": "two", "approvals": 2, "steps": STEPS}])
    request = world.submit()
    link, client = smtp.expect_card("mei@example.com").link, visitor()
    client.post(link, data=YES)
    assert client.post(link, data=YES | {"verdict": "revoke"}).status_code == 303
    assert world.read(request)["approvals"] == []
    assert client.post(link, data=YES).status_code == 409


def test_a_critical_request_needs_a_sign_in(world, smtp, visitor):
    request = world.start().submit(risk="critical")
    response = visitor().post(smtp.expect_card("mei@example.com").link, data=YES, follow_redirects=True)
    assert response.url.path == "/sign-in" and world.case(request).is_open


def test_once_closed_a_link_masks_personal_data(world, smtp, visitor):
    card = "4242424242424242"
    places = {"title": f"Pay {card}?", "args": {"to": [card]}, "reasoning": card, "context": {"a": card}}
    world.start().submit(**places, screenshot=picture())
    link, client = smtp.expect_card("mei@example.com").link, visitor()
    assert card in client.read(link)
    closed = client.post(link, data=YES | {"feedback": card}, follow_redirects=True)
    assert "••••4242" in closed.text and card not in closed.text
    assert client.get(f"{link}/screenshot").status_code == 404
