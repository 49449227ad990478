"""Ways in which something could be approved, or leak, that the person did not mean or see."""

from handraise.bot.chat.inbound import ChatFront
from handraise.connectors.base import Message
from tests.bot.api.test_api import picture
from tests.bot.cards.test_cards import card_of, labels, lines
from tests.fakes.waiting import eventually


def type_approval(world, request):
    message = Message(account="U_MEI", event_id=request["id"], text=f"approve {world.case(request).code}")
    return ChatFront(world.commands, "slack").message(message)


def test_a_note_alone_approves_nothing(world, slack):
    world.start()
    request = world.submit(args={"amount": 1200, "notify": True}, editable=["amount", "notify"])
    errors = (
        slack.expect_card("C0FIN").open("U_MEI").submit({"amount": "1,200", "Note": "No! Wrong customer"})
    )
    assert list(errors) == ["Decision"] and world.case(request).is_open


def test_a_review_that_is_itself_cut_does_not_count_as_seen(world, slack):
    world.start()
    request = world.submit(args={"command": "echo ok; " * 20_000 + "rm -rf /"})
    assert "Too long to show here" in slack.expect_card("C0FIN").open("U_MEI", "Review").text
    assert not type_approval(world, request).ok and world.case(request).is_open


def test_a_card_that_never_arrived_does_not_count_as_seen(world, slack):
    world.start(rules=[{"name": "r", "steps": [{"to": ["finance"], "via": ["slack:C0GONE"]}]}])
    request = world.submit(args={"amount": 99999})
    eventually(lambda: world.events(request, "delivery_failed"))
    assert not type_approval(world, request).ok and world.case(request).is_open


def test_a_title_counts_as_part_of_the_question(world):
    world.start()
    long, endless = (card_of(world, world.submit(title="echo ok; " * n + "rm -rf /")) for n in (30, 900))
    assert (labels(long)[0], labels(endless)[0]) == ("Approve", "Review") and "rm -rf /" in str(lines(long))


def test_a_request_with_a_screenshot_is_never_batched(world, slack):
    world.start(rules=[world.config["rules"][0] | {"batch": True}])
    for _ in range(2):
        world.submit(screenshot=picture(), scanned=True)
    eventually(lambda: [card.has_picture for card in slack.cards("C0FIN")] == [True, True])


def test_secrets_are_masked_at_any_depth_unless_the_config_says_otherwise(world):
    world.start(actions={"swap": {"token": {"mask": False}}})
    nested = world.submit(args={"password": {"old": "hunter2"}, "token": "USDT"})
    assert [value for _, _, value in lines(card_of(world, nested))] == ['{"old":"••••"}', "••••"]
    assert lines(card_of(world, world.submit(action="swap", args={"token": "USDT"}))) == [
        ("token", None, "USDT")
    ]
    form = {"properties": {"key": {"type": "string", "default": "ghp_" + "a1B2" * 9}}}
    assert "a1B2a1B2" not in str(world.read(world.submit(kind="input", form=form), "mei"))


def test_secrets_in_pairs_and_in_names_are_masked_without_losing_a_line(world):
    world.start()
    first, second = ("ghp_" + each * 9 for each in ("a1B2", "c3D4"))
    args = {"env": [{"name": "DB_PASSWORD", "value": "hunter2"}], first: "keep", second: "delete"}
    card = card_of(world, world.submit(args=args, editable=[first]))
    assert [value for _, _, value in lines(card)] == [
        '[{"name":"DB_PASSWORD","value":"••••"}]',
        "keep",
        "delete",
    ]
    assert "a1B2a1B2" not in str(card)


def test_a_value_that_its_sibling_calls_a_password_is_a_secret_even_when_edited(world):
    world.start()
    request = world.submit(args={"name": "DB_PASSWORD", "value": "hunter2"}, editable=["value"])
    assert "hunter" not in str(card_of(world, request))
    assert "hunter" not in world.decide(request, args={"value": "hunter3"}).text + str(world.events(request))
    assert world.read(request)["args"]["value"] == "hunter3"
