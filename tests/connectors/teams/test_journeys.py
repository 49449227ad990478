import time

import jwt

from tests.connectors.robot_journeys import Connection, Journeys, SecondCopies
from tests.fakes.teams import guid
from tests.fakes.waiting import eventually


class TestTeams(SecondCopies, Connection, Journeys):
    pass


def test_a_click_without_microsofts_token_for_this_app_and_tenant_changes_nothing(office):
    fake, now = office.fake, int(time.time())
    request, card = office.ask()
    click = fake.click_activity(card, office.mei, card.action("Approve"))
    claims = jwt.decode(fake.bearer().split()[1], options={"verify_signature": False})
    for bearer in (
        "",
        "Bearer not.a.token",
        "Bearer " + jwt.encode(claims, None, "none", {"kid": "key-1"}),
        "Bearer " + jwt.encode(claims, "a shared secret of thirty-two bytes", "HS256", {"kid": "key-1"}),
        fake.bearer(signed_by="key-2"),
        fake.bearer("key-2"),
        fake.bearer(aud=guid(5)),
        fake.bearer(iss="https://sts.example.com"),
        fake.bearer(exp=now - 400),
        fake.bearer(exp=None),
        fake.bearer(nbf=now + 400),
        fake.bearer(serviceurl=None),
        fake.bearer(serviceurl=f"{fake.url}/other/"),
    ):
        assert fake.post(click, bearer).status_code == 401, bearer
    elsewhere = click["conversation"] | {"tenantId": guid(6)}
    for changed in ({"conversation": elsewhere}, {"channelId": "webchat"}):
        assert fake.post(click | changed).status_code == 403
    assert fake.post(click | {"value": {"action": {"data": 5}}}).status_code == 400
    assert office.is_open(request)
    assert fake.post(click, fake.bearer(exp=now - 100)).status_code == 200 and not office.is_open(request)


def test_an_urgent_step_alerts_in_the_cards_thread(office):
    _, card = office.ask(action="urgent")
    (note,) = eventually(lambda: [each for each in office.fake.notes if each.conversation.endswith(card.id)])
    assert note.mentions == [office.mei] and note.activity["channelData"] == {"notification": {"alert": True}}


def test_a_quoted_card_in_a_private_chat_takes_a_comment(office):
    request, card = office.ask(action="private", to=office.mei)
    eventually(lambda: len(office.world.events(request, "delivered")) == 2)
    quote = {"type": "quotedReply", "quotedReply": {"messageId": card.id}}
    text = f'<quoted messageId="{card.id}"/> Whose order?'
    office.fake.post(
        office.fake.activity(office.mei, card.conversation, type="message", text=text, entities=[quote])
    )
    eventually(lambda: "Mei: Whose order?" in card.text)
