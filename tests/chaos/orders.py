"""What an agent asks in a chaos run, and all that it and the people sent and were told about it."""

import random
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.chaos.policy import AMOUNT, ENROLLED, GROUPS, ITS_PERSON, MARKUP, MIX

# A grant for the usual order must not cover one that differs like this.
NEAR_MISSES = 0.1
_DIFFERENCES = [
    ("agent", "other-bot"), ("task", "another"), ("requester", "omar"), ("action", "grant-too"),
    ("shop", 2), ("risk", "critical"),
]  # fmt: skip


class Sent(NamedTuple):
    """A person's answer, noted before it left: it may count even if its reply is lost."""

    person: str
    verdict: str
    shown: str  # holds the amount that they saw, or typed
    at: float  # on the monotonic clock
    grant: int = 0  # seconds


@dataclass
class Order:
    number: int
    kind: str
    rule: str
    agent: str = "order-bot"
    group: str = ""
    requester: str | None = None
    action: str | None = None  # where it is not the rule's name
    task: str | None = None
    shop: int = 0
    risk: str = "high"

    id: str | None = None  # once it was acknowledged
    plan: str | None = None
    told: list = field(default_factory=list)  # (status, amount), whenever anyone heard how it closed
    ran: list = field(default_factory=list)  # the amount, each time that the action ran
    sent: list = field(default_factory=list)
    accepted: list = field(default_factory=list)  # (person, what), for each 200 that a person got
    refused: Counter = field(default_factory=Counter)  # by (person or None, code)
    was_cut_off: bool = False  # its gateway was killed, so it may or may not have run
    errors: list = field(default_factory=list)

    @property
    def name(self):
        return f"{self.rule}_{self.number}"

    @property
    def is_gated(self):
        return self.kind == "through the gateway"

    @property
    def has_receipt(self):
        return self.kind == "with a receipt"

    @property
    def is_take_over(self):
        return self.kind == "a take-over"

    @property
    def is_ignored(self):
        return self.kind == "nobody answers"

    @property
    def colour(self):
        """Of its screenshot."""
        return tuple(self.number.to_bytes(3))

    @property
    def scope(self):
        """What must be equal for one grant to cover two orders."""
        return self.agent, self.task, self.requester, self.rule, self.action, self.shop

    def args(self, amount=AMOUNT):
        """A whole id of Teams would be masked as an email, and the card would offer only Review."""
        return {"order": self.name, "amount": amount} | (
            {} if self.is_gated else {"group": self.group.partition("@")[0], "shop": self.shop}
        )

    def fields(self):
        return {
            "action": self.action or self.rule,
            "task": self.task,
            "risk": self.risk,
            "title": f"=Order {self.number}.",  # a formula, to a spreadsheet
            "args": self.args(),
            **({"kind": "take_over"} if self.is_take_over else {"editable": ["amount"]}),
            "key": self.name,
            "requester": None if self.agent == ENROLLED else self.requester,  # the service must know
            **({"reasoning": MARKUP} if self.group else {}),
            **({"timeout": 2, "on_timeout": "expire"} if self.is_ignored else {"timeout": 3600}),
        }


def draw(seed, count, shares=None, groups=GROUPS):
    """Each kind gets its share, as exactly as the count allows."""
    shares, dice = shares or {name: kind.share for name, kind in MIX.items()}, random.Random(seed)
    deck = [name for name, share in shares.items() for _ in range(share)]
    kinds = [deck[number * len(deck) // count] for number in range(count)]
    dice.shuffle(kinds)
    return [_order(number, kind, dice, groups) for number, kind in enumerate(kinds)]


def _order(number, kind, dice, groups):
    order = Order(number, kind, dice.choice(MIX[kind].rules))
    if MIX[kind].has_card:
        (order.group,) = dice.choices(list(groups), list(groups.values()))
    if order.is_gated:
        order.agent = "gateway-bot"
    elif kind == "from an enrolled agent":
        order.agent, order.requester = ENROLLED, ITS_PERSON
    elif order.rule == "staged" or (order.rule == "single" and dice.random() < 0.2):
        order.requester = "omar"
    elif order.rule == "grant":
        order.shop = dice.randrange(2)
        if dice.random() < NEAR_MISSES:
            setattr(order, *dice.choice(_DIFFERENCES))
    return order
