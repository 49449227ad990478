"""Open requests are searched in memory and closed ones in SQLite. Both must find the same."""

from tests.bot.web.browsing import words
from tests.bot.web.test_inbox import TOKEN, titles
from tests.fakes.waiting import eventually

LONG = "the carrier confirmed on the phone that this parcel was lost in transit near Hamburg"
FILLER = "a plain line of a long script\n" * 2000
FOUND = {
    "订单77031": ["退款订单 77031"],
    "订单": ["退款订单 77031"],
    "单订": [],
    "¥12,500.50": ["退款订单 77031"],
    "¥ 12500.5": ["退款订单 77031"],
    "12500.05": [],
    "8812.": ["small"],
    "muller": ["small"],
    "MÜLL": ["small"],
    "1,200": ["small"],
    "12,000": ["big"],
    "200": ["big"],
    "omar": [],
    LONG: ["big"],
    "early": ["script"],
    "late 4711": ["script"],
    "hunter": [],
    TOKEN[4:24]: [],
    "ticket-7": ["small"],
    '"*': [],
    'small" OR "big* NOT(': [],
}


def test_a_search_finds_what_people_type_and_no_secret(world, visitor):
    world.start()
    requests = [
        world.submit(title="退款订单 77031", args={"amount": 12500.5}),
        world.submit(title="small", args={"order": "8812", "amount": 1200, "to": "Müller"}, task="ticket-7"),
        world.submit(title="big", args={"amount": 12000, "lines": [100, 200]}, reasoning=LONG),
        world.submit(
            title="script", args={"text": f"early {TOKEN}\n{FILLER}late 4711", "password": "hunter " * 2000}
        ),
    ]
    mei = visitor("mei")
    assert {query: titles(mei, q=query) for query in FOUND} == FOUND
    for each in requests:
        world.decide(each)
    eventually(lambda: "still being read" not in mei.read("/", view="closed", q="a"))
    assert {query: titles(mei, view="closed", q=query) for query in FOUND} == FOUND
    assert "at most 500 characters" in words(mei.get("/", params={"q": "x" * 501}))
