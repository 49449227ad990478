"""From Slack to the bot's Front, over both transports, without the bot."""

import json
import logging
import subprocess
import sys
import threading

import pytest
from aiohttp import web

from handraise.connectors.base import DeliveryError, Reply
from handraise.connectors.card import Button, Choice, Fact, Form, Input
from handraise.connectors.slack import transport
from handraise.util.problem import Problem
from tests.connectors.samples import PICTURE, card, connect, parcel
from tests.fakes.server import Server
from tests.fakes.slack.callbacks import encode, signed
from tests.fakes.waiting import eventually
from tests.world import World

FEW = [Choice("a", "Apple"), Choice("b", "Pear")]
MANY = [Choice(str(n), f"Option {n}") for n in range(30)]
FORM = Form(
    "Respond",
    [
        Input("amount", "Amount", "text", "12000"),
        Input("memo", "Memo", "text", "old"),
        Input("note", "Note", "multiline"),
        Input("day", "Day", "date", "2026-01-31"),
        Input("one", "One", "select", "b", choices=FEW),
        Input("of_many", "Of many", "select", choices=MANY),
        Input("some", "Some", "checks", choices=FEW),
        Input("huge", "Huge", "multiline", "x" * 3001),
    ],
    Button("submit-token", "Submit"),
)


class Front:
    """Gives the queued replies, and remembers what it was asked."""

    def __init__(self):
        self.seen, self.replies, self.cards = [], [], []

    def press(self, event):
        if any(event.event_id == earlier.event_id for earlier in self.seen):
            return Reply(ok=False, text="again", replayed=True)
        self.seen.append(event)
        return self.replies.pop(0) if self.replies else Reply(ok=True)

    message = press

    def waiting(self, account):
        return f"Your id is {account}", self.cards


@pytest.fixture
def front():
    return Front()


@pytest.fixture(params=["http", "socket"])
def connector(request, slack, front):
    connector = connect("slack", slack.settings(request.param))

    async def events(http):
        headers = {name.lower(): value for name, value in http.headers.items()}
        try:
            reply = connector.receive(headers, await http.read(), front)
        except Problem as problem:
            return web.json_response(problem.document(), status=problem.status)
        return web.Response(status=reply.status, body=reply.body)

    if request.param == "http":
        with Server([web.post("/", events)]) as server:
            slack.events_url = server.url
            yield connector
    else:
        listener = threading.Thread(target=connector.listen, args=[front])
        listener.start()
        yield connector
        connector.close()
        slack.drop_sockets(None)
        listener.join()


@pytest.fixture
def posted(slack, connector):
    connector.send(parcel("C0FIN", picture=PICTURE))
    return slack.cards()[0]


only_http = pytest.mark.parametrize("connector", ["http"], indirect=True)
only_socket = pytest.mark.parametrize("connector", ["socket"], indirect=True)


def test_a_refusal_is_private_and_leaves_the_card_alone(slack, front, posted):
    front.replies = [Reply(ok=False, text="Only <!here> Mei can decide")]
    posted.click("U_GUEST", "Approve")
    assert eventually(lambda: slack.private_texts("U_GUEST")) == ["Only <!here> Mei can decide"]
    assert slack.private("U_GUEST")[0].live == [] and posted.buttons == ["Approve", "Reject"]
    (press,) = front.seen
    assert (press.account, press.token, press.address) == ("U_GUEST", "approve:req_1:1:", "C0FIN")
    assert press.parcel_id == posted.content["metadata"]["event_payload"]["parcel"]


def test_a_click_leaves_our_log_level_alone(front, posted, caplog):
    caplog.set_level(logging.INFO, "handraise")
    posted.click("U_MEI", "Approve")
    eventually(lambda: front.seen)
    assert logging.getLogger("handraise").level == logging.INFO


def test_a_modal_carries_every_kind_of_control_and_shows_errors_at_the_field(slack, front, posted):
    front.replies = [
        Reply(ok=True, dialog=card(form=FORM, buttons=[])),
        Reply(ok=False, errors={"amount": "Enter a number."}),
        Reply(ok=True, text="Approved"),
    ]
    modal = posted.open("U_MEI", "Approve")
    assert modal.picture == PICTURE.png
    assert modal.submit({"Amount": "lots"}) == {"Amount": "Enter a number."} and modal.is_open
    assert modal.submit({"Memo": "", "Of many": "Option 17", "Some": ["Apple", "Pear"]}) == {}
    assert not modal.is_open and eventually(lambda: slack.private_texts("U_MEI")) == ["Approved"]
    assert (front.seen[2].token, front.seen[2].parcel_id) == ("submit-token", front.seen[0].parcel_id)
    assert front.seen[2].inputs == {
        "amount": "12000",
        "memo": "",
        "note": "",
        "day": "2026-01-31",
        "one": "b",
        "of_many": "17",
        "some": "a,b",
    }


@only_http
def test_a_refused_submission_is_explained_and_keeps_what_was_typed(slack, front, posted):
    front.replies = [
        Reply(ok=True, dialog=card(form=FORM)),
        Reply(ok=False, text="Late", errors={"x": "Late"}),
    ]
    modal = posted.open("U_MEI", "Approve")
    modal.submit({"Note": "a long note"})
    assert slack.private_texts("U_MEI") == ["Late"] and list(modal.inputs)


@only_http
def test_a_modal_opens_without_a_screenshot_that_slack_refuses(slack, front, posted):
    front.replies = [Reply(ok=True, dialog=card(form=FORM))]
    next(iter(slack.files.values())).refusals_left = 1
    assert not posted.open("U_MEI", "Approve").has_picture


@only_http
def test_a_modal_that_does_not_open_is_explained(slack, front, posted):
    front.replies = [Reply(ok=True, dialog=card(form=FORM))]
    slack.fail("expired_trigger_id", on="views.open")
    posted.click("U_MEI", "Approve")
    assert "Press the button again" in eventually(lambda: slack.private_texts("U_MEI"))[0]


@only_http
def test_the_click_is_acknowledged_while_slacks_api_hangs(slack, front, posted):
    slack.faults.slow_seconds = 600
    slack.fail("slow", on="response_url")
    front.replies = [Reply(ok=False, text="No")]
    slack.patience = 8  # less than the connector's own time-out
    assert posted.click("U_MEI", "Approve").status == 200


def test_typed_answers_arrive_as_they_were_typed(slack, connector, front):
    front.replies = [Reply(ok=True, text=f"Reply {n}") for n in range(3)]
    slack.type("U_MEI", "reject K7Q2 a < b & c")
    slack.type("U_MEI", "同意 K7Q2", address="C0FIN")
    slack.command("U_MEI", "`approve K7Q2`", address="C0FIN")
    link = "see <http://a.example|a.example> and <https://b.example/?x=1&amp;y=2>"
    slack.event(
        {"type": "message", "channel_type": "im", "channel": "D1", "user": "U_MEI", "ts": "1", "text": link}
    )
    assert [(message.text, message.address) for message in front.seen] == [
        ("reject K7Q2 a < b & c", None),
        ("同意 K7Q2", "C0FIN"),
        ("approve K7Q2", None),
        ("see a.example and https://b.example/?x=1&y=2", None),
    ]
    eventually(lambda: sorted(slack.private_texts("U_MEI")) == ["Reply 0", "Reply 1", "Reply 2"])


@only_http
@pytest.mark.parametrize("field", [{"bot_id": "B1"}, {"subtype": "message_changed"}, {"edited": {"ts": "1"}}])
def test_only_a_persons_own_new_words_count(slack, connector, front, field):
    slack.type("U_MEI", "approve K7Q2", **field)
    assert front.seen == []


@only_http
def test_the_lists_have_working_buttons_and_refresh_after_a_press(slack, connector, front):
    front.cards = [card()]
    home = slack.open_home("U_MEI")
    slack.command("U_MEI", address="C0FIN")
    (listed,) = eventually(lambda: slack.private("U_MEI"))
    front.cards = []
    for screen in (home, listed):
        assert "Your id is U_MEI" in screen.text and "15,000 CNY" in screen.text
        screen.click("U_MEI", "Approve")
        eventually(lambda screen=screen: screen.buttons == [])
    assert [press.token for press in front.seen] == ["approve:req_1:1:"] * 2


@only_http
def test_a_card_too_long_for_the_list_is_a_line_without_buttons(slack, connector, front):
    front.cards = [card(summary=f"Request {n}", facts=[Fact("script", "x" * 2900)]) for n in range(10)]
    slack.command("U_MEI")
    (listed,) = eventually(lambda: slack.private("U_MEI"))
    assert 0 < listed.buttons.count("Approve") == listed.text.count("x" * 2900) < 10
    assert "Request 9" in listed.text


def test_a_replay_has_no_second_effect_and_slacks_own_retry_is_acknowledged(slack, front, posted):
    posted.click("U_MEI", "Approve")
    assert slack.replay().status == {"http": 409, "socket": 200}[slack.mode]
    slack.type("U_MEI", "approve K7Q2")
    assert slack.replay(retry=1).status == 200
    assert len(front.seen) == 2 and slack.private_texts("U_MEI") == []


@only_http
def test_forged_stale_and_malformed_callbacks_are_refused(slack, front, posted):
    click = posted.click_payload("U_MEI", "Approve")
    malformed = [b"", b"payload=%7B", b"payload=5", b"payload=[]", b"{", b"payload=" + b"[" * 50_000]
    malformed += [{}, click | {"type": "new"}, click | {"user": None}, click | {"actions": []}]
    malformed += [click | {"user": {"id": 7}}, click | {"trigger_id": ""}, click | {"actions": [{}]}]
    malformed += [{"type": "view_submission"}, {"type": "view_submission", "view": {"callback_id": 5}}]
    for payload, signing, status, code in [
        (click, {"secret": "guess"}, 401, "bad_signature"),
        (click, {"age": 330}, 401, "stale"),
        (click, {"age": -330}, 401, "stale"),
        *((payload, {}, 400, "malformed") for payload in malformed),
    ]:
        ack = slack.post_callback(payload, **signing)
        assert (ack.status, (ack.body or {}).get("code")) == (status, code), str(payload)[:200]
    assert front.seen == []


@only_http
@pytest.mark.parametrize("change", [{}, {"x-slack-signature": "é"}, {"x-slack-request-timestamp": "9" * 400}])
def test_a_changed_body_or_odd_header_is_refused(posted, connector, front, change):
    body, _ = encode("interactive", posted.click_payload("U_GUEST", "Approve"))
    with pytest.raises(Problem) as caught:
        connector.receive(signed(body) | change, body.replace(b"U_GUEST", b"U_MEI"), front)
    assert caught.value.status == 401


def test_the_signature_matches_a_known_vector(monkeypatch):
    for clock in ("time.time", "slack_sdk.signature.time"):
        monkeypatch.setattr(clock, lambda: 1_700_000_000)
    headers = signed(b"payload=%7B%7D", secret="secret")
    assert headers["x-slack-signature"].endswith(
        "8d2a222b429296cde3eeee8e079a4f3fd24bb437ba481dc65c6c740cd3172048"
    )
    transport.verify("secret", headers, b"payload=%7B%7D")


def test_slacks_check_of_the_request_url_is_answered(slack, front, monkeypatch):
    # These two would switch Bolt to OAuth.
    monkeypatch.setenv("SLACK_CLIENT_ID", "1.2")
    monkeypatch.setenv("SLACK_CLIENT_SECRET", "x")
    connector = connect("slack", slack.settings("http"))
    body, content_type = encode("events_api", {"type": "url_verification", "challenge": "abc", "token": "t"})
    reply = connector.receive(signed(body, content_type), body, front)
    assert json.loads(reply.body) == {"challenge": "abc"}
    connector.send(parcel("C0FIN"))
    body, _ = encode("interactive", slack.cards()[0].click_payload("U_MEI", "Approve"))
    assert connector.receive(signed(body), body, front).status == 200 and len(front.seen) == 1


def test_socket_mode_takes_no_http_callback(slack, front):
    with pytest.raises(Problem, match="signing_secret"):
        connect("slack", slack.settings("socket")).receive(signed(b"", secret=""), b"", front)


@only_socket
@pytest.mark.parametrize("reason", ["refresh_requested", None])
def test_the_socket_comes_back(slack, front, posted, reason):
    posted.click("U_MEI", "Approve")
    slack.drop_sockets(reason)
    posted.click("U_MEI", "Reject")
    assert len(front.seen) == 2


def test_the_listener_outlasts_an_outage_but_not_a_wrong_token(slack, front):
    slack.fail("down", on="apps.connections.open")
    with pytest.raises(DeliveryError, match="App-Level Tokens"):
        connect("slack", slack.settings() | {"app_token": "xapp-old"}).listen(front)
    assert slack.calls["apps.connections.open"] == 2


def test_the_api_loads_bolt_before_the_first_click(slack, tmp_path):
    script = """
import sys
from pathlib import Path
from handraise.bot.api.app import create_app
from handraise.bot.commands.handler import Commands
bot = Commands.open(Path(sys.argv[1]))
print("slack_bolt" in sys.modules)
create_app(bot)
print("slack_bolt" in sys.modules)
"""
    world = World(tmp_path)
    try:
        world.write(connectors={"slack": slack.settings("http")})
        printed = subprocess.check_output([sys.executable, "-c", script, world.config_path], text=True)
    finally:
        world.close()
    assert printed.split() == ["False", "True"]
