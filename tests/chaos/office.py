"""The agents and people of a chaos run. Each notes what it was told, for the checker."""

import asyncio
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field

import httpx

from handraise import AlreadyClaimed, AsyncClient, Request, Unavailable
from tests.world import BASE

GROUPS = ["slack:C0FIN", *(f"feishu:oc_{number}" for number in range(4))]
ELIGIBLE = {"mei", "omar"}
AT_ONCE = 60
# A request that needs this has two stages, and is made for omar.
STAGED = 3
STAGES = {"manager": ["lena"], "finance": ["mei", "omar", "ada"]}
RECEIVERS = ["audra", "mei", "omar"]


@dataclass
class Notes:
    accepted: dict = field(default_factory=dict)  # id -> how many approvals its rule needs
    told_agent: dict = field(default_factory=dict)  # id -> (status, amount)
    told_people: list = field(default_factory=list)  # (id, status, amount), for each 200 that closed one
    refunds: Counter = field(default_factory=Counter)  # id -> how often the action ran
    errors: list = field(default_factory=list)


def config(slack, feishu, slack_mode):
    for name in BASE["people"]:
        slack.add_user(f"U_{name}")
        feishu.add_user(f"ou_{name}")
    slack.add_group("C0FIN", list(slack.users))
    for group in GROUPS[1:]:
        feishu.add_group(group.partition(":")[2], feishu.users)
    return {
        "connectors": {"slack": slack.settings(slack_mode), "feishu": feishu.settings("http")},
        "people": {n: p | {"slack": f"U_{n}", "feishu": f"ou_{n}"} for n, p in BASE["people"].items()},
        "rules": [
            {
                "name": f"desk-{number}-{needed}",
                "when": f"args.desk == {number} && args.needs == {needed}",
                "approvals": needed,
                "steps": [{"to": ["finance"], "via": [group]}],
            }
            for number, group in enumerate(GROUPS)
            for needed in (1, 2)
        ]
        + [
            {
                "name": f"desk-{number}-staged",
                "when": f"args.desk == {number}",
                "hand_over_to": RECEIVERS,
                "stages": [
                    {"name": name, "steps": [{"to": people, "via": [group]}]}
                    for name, people in STAGES.items()
                ],
            }
            for number, group in enumerate(GROUPS)
        ],
    }


class Office:
    def __init__(self, seed, api_urls, redis_url, slack, feishu, patience=600):
        self.notes, self.finished = Notes(), 0
        self._seed, self._api_urls, self._redis_url, self._patience = seed, api_urls, redis_url, patience
        self._slack, self._feishu = slack, feishu
        self._http = httpx.Client(timeout=10, trust_env=False, verify=False)
        self._people = ThreadPoolExecutor(8)

    def work(self, count):
        try:
            asyncio.run(self._agents(count))
        finally:
            self._people.shutdown(cancel_futures=True)
            self._http.close()

    async def _agents(self, count):
        async with AsyncExitStack() as stack:
            options = {"patience": self._patience, "quiet": True, "redact": False, "agent": "order-bot"}
            clients = [
                await stack.enter_async_context(AsyncClient(url, "order-bot-token", **options))
                for url in (*self._api_urls, self._redis_url)
            ]
            numbers = iter(range(count))

            async def lane():
                for number in numbers:
                    try:
                        async with asyncio.timeout(self._patience):
                            await self._refund(number, clients)
                    except Exception as error:
                        self.notes.errors.append(f"order {number}: {error!r}")
                    self.finished += 1

            await asyncio.gather(*(lane() for _ in range(AT_ONCE)))

    async def _refund(self, number, clients):
        dice = random.Random(f"{self._seed} {number}")
        client, needs, ignored = dice.choice(clients), dice.choice([1, 1, 2, STAGED]), dice.random() < 0.05
        # Slack takes 50 edits a minute, so it gets few.
        desk = 0 if number % 50 < 2 else dice.randrange(1, len(GROUPS))
        args = {"desk": desk, "needs": needs, "amount": 100}
        silence = {"timeout": 3, "on_timeout": "expire"} if ignored else {"timeout": 3600}
        request = Request(
            "refund",
            f"Order {number}.",
            args=args,
            editable=["amount"],
            key=f"k{number}",
            requester="omar" if needs == STAGED else None,
            **silence,
        )
        ticket = await self._submit(client, request)
        self.notes.accepted[ticket.id] = needs
        answered = threading.Event()
        if not ignored:
            self._people.submit(self._answer, ticket.id, request.title, GROUPS[desk], dice, answered)
        try:
            decision = await ticket.wait()
        finally:
            answered.set()
        self.notes.told_agent[ticket.id] = decision.status, decision.args["amount"]
        if decision:
            twin = await (await dice.choice(clients).ticket(ticket.id)).wait()
            await asyncio.gather(self._act(decision), self._act(twin))

    async def _submit(self, client, request):
        while True:
            # A short `timeout` also bounds the wait for acceptance; the key makes asking again safe.
            with suppress(Unavailable):
                return await client.submit(request)

    async def _act(self, decision):
        with suppress(AlreadyClaimed):
            async with decision.claim():
                self.notes.refunds[decision.request_id] += 1

    def _answer(self, request_id, title, group, dice, answered):
        """People come and go, outsiders among them, until the agent has its answer."""
        time.sleep(dice.random() * 0.3)
        while not answered.is_set():
            person = dice.choice(["mei", "omar", "mei", "omar", "otto"])
            if self.notes.accepted[request_id] == STAGED:
                person = dice.choice(["lena", "audra", "ada", "mei", "omar"])
                if dice.random() < 0.2:
                    self._hand_over(person, request_id, dice)
            if dice.random() < 0.4:
                self._click(person, title, group)
            elif self._post(person, request_id, dice):
                return

    def _hand_over(self, person, request_id, dice):
        url = f"{dice.choice(self._api_urls)}/v1/requests/{request_id}/hand-over"
        with suppress(httpx.HTTPError):
            headers = {"Authorization": f"Bearer {person}-token"}
            self._http.post(url, json={"to": dice.choice(RECEIVERS)}, headers=headers)

    def _click(self, person, title, group):
        platform, _, address = group.partition(":")
        fake, account = (
            (self._slack, f"U_{person}") if platform == "slack" else (self._feishu, f"ou_{person}")
        )
        # A click may find no card yet, no buttons any more, or no bot to take it.
        with suppress(Exception):
            next(card for card in fake.cards(address)[::-1][:20] if title in card.text).click(
                account, "Approve"
            )

    def _post(self, person, request_id, dice):
        """Whether the request is now closed."""
        url, headers = (
            f"{dice.choice(self._api_urls)}/v1/requests/{request_id}",
            {"Authorization": "Bearer ada-token"},
        )
        try:
            seen = self._http.get(url, headers=headers).raise_for_status().json()
            body = {"verdict": "reject" if dice.random() < 0.1 else "approve", "revision": seen["revision"]}
            if body["verdict"] == "approve" and dice.random() < 0.15:
                body["args"] = {"amount": dice.randrange(101, 999)}
            response = self._http.post(
                f"{url}/decision", json=body, headers={"Authorization": f"Bearer {person}-token"}
            )
        except httpx.HTTPError:
            time.sleep(0.2)
            return False
        view = response.json()
        if response.status_code == 200 and view["decision"]:
            self.notes.told_people.append((request_id, view["status"], view["args"]["amount"]))
            return True
        return view.get("code") == "closed"
