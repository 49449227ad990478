"""A running bot with one chat platform beside Slack. Tests share one: a socket process starts slowly."""

import itertools
from contextlib import ExitStack, contextmanager

from tests.fakes.dingtalk import FakeDingTalk
from tests.fakes.feishu import FakeFeishu
from tests.fakes.slack import FakeSlack
from tests.fakes.teams import FakeTeams, guid
from tests.fakes.telegram import FakeTelegram
from tests.fakes.waiting import eventually
from tests.world import BASE, World

_numbers = itertools.count(1000)
# The stand-in, the group, and what makes an account of a number.
_PLATFORMS = {
    "feishu": (FakeFeishu, "oc_fin", "ou_{}".format),
    "dingtalk": (FakeDingTalk, "cidFin==", "01{}".format),
    "teams": (FakeTeams, "19:fin@thread.tacv2", guid),
    "telegram": (FakeTelegram, "-1001", "70001{}".format),
}


class Office:
    """Mei and Omar may decide. Otto is in the group and in the config, and may not."""

    def __init__(self, world, name, fake, slack, mode):
        self.world, self.fake, self.slack = world, fake, slack
        self.name, (_, self.group, account_of) = name, _PLATFORMS[name]
        self.mei, self.omar, self.otto, self.stranger = map(account_of, (42, 77, 90, 99))
        for account in (self.mei, self.otto, self.stranger):
            fake.add_user(account)
        fake.add_user(self.omar, mobile="+8613800138000")
        fake.add_group(self.group, fake.users)
        slack.add_user("U0MEI")
        slack.add_group("C0FIN", ["U0MEI"])
        fake.events_url, slack.events_url = f"{world.url}/{self.name}/events", f"{world.url}/slack/events"
        self._start(mode)

    def _start(self, mode):
        people = BASE["people"] | {
            "mei": {"name": "Mei", "token": "mei-token", self.name: self.mei, "slack": "U0MEI"},
            "omar": {"name": "Omar", "token": "omar-token", "mobile": "+8613800138000", "locale": "zh-CN"}
            | ({self.name: int(self.omar)} if self.name == "telegram" else {}),  # it has no directory
            "otto": {self.name: self.otto},
        }
        group = f"{self.name}:{self.group}"

        def rule(action, *via, **more):
            steps = [{"to": ["finance"], "via": list(via)}]
            return {"name": action, "when": f'action == "{action}"', "steps": steps} | more

        unreachable = [{"to": ["lena"], "via": [self.name], "wait": "1h"}, {"to": ["mei"], "via": [group]}]
        urgent = [{"to": ["mei"], "via": [group], "urgent": True}]
        self.world.start(
            connectors={self.name: self.fake.settings(mode), "slack": self.slack.settings("http")},
            people=people,
            actions={"both": {"amount": {"label": "Amount"}}, "refund": {"amount": {"label": "Amount"}}},
            rules=[
                rule("refund", group),
                rule("both", group, "slack:C0FIN"),
                rule("private", self.name),
                rule("pair", group, approvals=2),
                rule("granting", group, grants={"max": "1h", "same": "args.amount"}),
                rule("batched", group, batch=True),
                rule("reasoned", group, require_reason=True),
                rule("unreachable", steps=unreachable),
                rule("urgent", steps=urgent),
            ],
        )

    def title(self):
        return f"Refund order {next(_numbers)}?"

    def submit(self, **fields):
        title = self.title()
        return self.world.submit(title=title, **{"args": {"amount": 12000}} | fields) | {"title": title}

    def ask(self, to=None, **fields):
        """The request, and its card in the group or in the DM with `to`."""
        request = self.submit(**fields)
        return request, self.fake.expect_card(to or self.group, request["title"])

    def code(self, request):
        return self.world.case(request).code

    def decision(self, request):
        return eventually(lambda: self.world.read(request)["decision"], what="a decision")

    def is_open(self, request):
        return self.world.case(request).is_open

    def told(self, account, act):
        """What `account` is told in private as a result of `act()`."""
        before = len(self.fake.private_texts(account))
        act()
        return eventually(lambda: self.fake.private_texts(account)[before:], what="a private answer")[-1]

    def expect_closed(self, card, saying):
        eventually(lambda: saying in card.text and not card.buttons, what=lambda: (card.text, card.buttons))


@contextmanager
def open_office(folder, platform, mode):
    with ExitStack() as stack:
        fake = stack.enter_context(_PLATFORMS[platform][0]())
        slack = stack.enter_context(FakeSlack())
        world = World(folder)
        stack.callback(world.close)
        yield Office(world, platform, fake, slack, mode)
        assert fake.violations == []
