"""Takes each order through an agent and the people, many at once."""

import asyncio
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack

import httpx

from handraise import AsyncClient
from tests.bot.enrollment.enrolling import enroll
from tests.chaos.agents import Gateway, PayingAgent, PlainAgent, PlanningAgent, Plans, SdkAgent
from tests.chaos.calls import Api
from tests.chaos.people import People
from tests.chaos.policy import ENROLLED, ITS_PERSON
from tests.chaos.take_over import take_over
from tests.fakes.waiting import eventually

AT_ONCE = 100
CROWDS = [1, 1, 2]  # how many people are at one request at once
SDK_SHARE = 0.1  # of these, half go straight into Redis
SECOND_THOUGHTS = 0.15  # the share of approvals that someone tries to revoke, just as the agent claims


class Office:
    def __init__(self, seed, world, api_urls, fakes, patience=300):
        self.finished = 0
        self.released = float("inf")  # no order starts before its number is below this
        self._seed, self._api_urls, self._fakes, self._patience = seed, api_urls, fakes, patience
        self._world, self._tokens = world, {}
        self._ledger = world.folder / "ledger"
        self._ledger.touch()

    def enrol(self):
        if not self._tokens:
            self._tokens[ENROLLED] = enroll(self._world.commands, ITS_PERSON)[0]
            for url in self._api_urls:
                eventually(lambda url=url: self._is_known_at(url))

    def _is_known_at(self, url):
        headers = {"Authorization": f"Bearer {self._tokens[ENROLLED]}"}
        return httpx.get(f"{url}/v1/requests?limit=1", headers=headers, trust_env=False).status_code == 200

    def work(self, orders, redis_url):
        asyncio.run(self._work(orders, redis_url))
        by_name = {order.name: order for order in orders}
        for name, amount in map(str.split, self._ledger.read_text().splitlines()):
            if name in by_name:
                by_name[name].ran.append(int(amount))

    async def _work(self, orders, redis_url):
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(32))
        async with AsyncExitStack() as stack:
            self._api = Api(self._api_urls, self._tokens)
            self._plans = Plans(self._api)
            self._people = People(self._api, self._fakes)
            self.gateway, self._at_gateway = Gateway(self._api_urls[0], self._ledger), {}
            stack.push_async_callback(self._api.close)
            stack.push_async_callback(self.gateway.close)
            options = {"patience": self._patience, "quiet": True, "redact": False, "agent": "order-bot"}
            self._clients = [
                await stack.enter_async_context(AsyncClient(url, "order-bot-token", **options))
                for url in (*self._api_urls, *[redis_url] * len(self._api_urls))
            ]
            for job in (self._people.travel(random.Random(self._seed)), self._watch_the_gateway()):
                stack.callback(asyncio.create_task(job).cancel)
            queue = iter(orders)
            await asyncio.gather(*(self._lane(queue) for _ in range(AT_ONCE)))

    async def _lane(self, queue):
        for order in queue:
            while order.number >= self.released:
                await asyncio.sleep(0.1)
            try:
                async with asyncio.timeout(self._patience):
                    handle = self._call_tool if order.is_gated else self._ask
                    await handle(order, random.Random(f"{self._seed} {order.number}"))
            except Exception as error:
                order.errors.append(f"failed: {error!r}")
            self.finished += 1

    def _agent_for(self, order, dice):
        if order.kind == "in a plan":
            return PlanningAgent(self._api, order, self._plans)
        if order.has_receipt:
            return PayingAgent(self._api, order)
        if order.agent == "order-bot" and dice.random() < SDK_SHARE and not order.is_take_over:
            return SdkAgent(dice.choice(self._clients), order)
        return PlainAgent(self._api, order)

    async def _ask(self, order, dice):
        agent = self._agent_for(order, dice)
        await agent.ask()
        if order.id is None:
            return
        if order.is_take_over:
            await asyncio.to_thread(take_over, self._world, order, time.monotonic() + self._patience)
            order.told.append(await agent.wait())
            return
        needs_people = agent.is_open and not order.is_ignored
        async with asyncio.TaskGroup() as group:
            for _ in range(dice.choice(CROWDS) * needs_people):
                group.create_task(self._people.answer(order, dice))
            order.told.append(told := await agent.wait())
            if told[0] != "approved":
                return
            if order.rule != "allow" and dice.random() < SECOND_THOUGHTS:
                group.create_task(self._people.revoke(order, dice))
                await asyncio.sleep(dice.random() * 0.01)
            # As a job that was started twice would.
            for _ in range(2 if dice.random() < (0.3 if needs_people else 0.03) else 1):
                group.create_task(agent.act())

    async def _call_tool(self, order, dice):
        self._at_gateway[order.name] = found = asyncio.Future()

        async def answer():
            order.id = await found
            await self._people.answer(order, dice)

        answering = asyncio.create_task(answer())
        try:
            await self.gateway.call(order)
            if found.done():
                await answering
        finally:
            answering.cancel()
            del self._at_gateway[order.name]

    async def _watch_the_gateway(self):
        """Its client never learns a request's id, so people find them in the list."""
        while True:
            await asyncio.sleep(0.2)
            if any(not found.done() for found in self._at_gateway.values()):
                for view in (await self._api.get("/requests?status=open&limit=200", "gateway-bot"))["items"]:
                    if (found := self._at_gateway.get(view["args"]["order"])) and not found.done():
                        found.set_result(view["id"])
