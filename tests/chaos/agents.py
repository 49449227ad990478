"""The agents' ways in: plain HTTP, the SDK over HTTP or Redis, and an MCP client behind the gateway."""

import asyncio
import base64
import io
import itertools
import json
import os
import secrets
from contextlib import suppress

from PIL import Image

from handraise import Refused, Request, Unavailable
from tests.agent_runtime.gateway.running import FIXTURE, GATEWAY, HELLO
from tests.chaos.policy import MIX, SERVICE


def _screenshot(order):
    if not MIX[order.kind].has_screenshot:
        return None
    Image.new("RGB", (320, 200), order.colour).save(png := io.BytesIO(), "PNG")
    return png.getvalue()


class PlainAgent:
    def __init__(self, api, order):
        self._api, self._order = api, order

    async def ask(self):
        order, png = self._order, _screenshot(self._order)
        body = order.fields() | ({"screenshot": base64.b64encode(png).decode()} if png else {})
        status, self._view = await self._api.call("POST", "/requests", order.agent, body)
        if status < 300:
            order.id, self.is_open = self._view["id"], self._view["decision"] is None
        else:
            order.refused[None, self._view["code"]] += 1

    async def wait(self):
        while self._view["decision"] is None:
            path = f"/requests/{self._order.id}?wait=20"
            self._view = await self._api.get(path, self._order.agent, seconds=25)
        return self._view["status"], self._view["args"]["amount"]

    async def act(self):
        order, path = self._order, f"/requests/{self._order.id}"
        claim = {"claim_id": secrets.token_hex(8)}
        status, reply = await self._api.call("POST", f"{path}/claim", order.agent, claim)
        if status != 200:
            order.refused[None, reply["code"]] += 1
            return
        order.ran.append(self._view["args"]["amount"])
        await self._api.call("POST", f"{path}/result", order.agent, {"ok": True})


class PayingAgent(PlainAgent):
    """Takes no claim. It goes to the payments service, first perhaps with another amount."""

    async def act(self):
        order, approved = self._order, self._view["args"]["amount"]
        for amount in [approved + 1] * (order.number % 4 == 0) + [approved]:
            body = {"receipt": self._view["decision"]["receipt"], "args": order.args(amount)}
            body["action"] = order.action or order.rule
            status, reply = await self._api.call(
                "POST", "/receipts/redeem", SERVICE, body, once=secrets.token_hex(8)
            )
            if status == 200:
                order.ran.append(amount)
            else:
                order.refused[None, reply["code"]] += 1


class Plans:
    """Proposes the orders that come within a moment as one plan."""

    def __init__(self, api):
        self._api, self._gathered = api, {}

    async def propose(self, order):
        if order.agent not in self._gathered:
            self._gathered[order.agent] = [], asyncio.create_task(self._send(order))
        orders, sent = self._gathered[order.agent]
        orders.append(order)
        plan = await sent
        order.plan = plan["id"]
        return plan["items"][orders.index(order)]

    async def _send(self, first):
        await asyncio.sleep(0.5)
        orders, _ = self._gathered.pop(first.agent)
        body = {"title": "A plan", "key": f"plan-{first.number}", "items": [each.fields() for each in orders]}
        status, plan = await self._api.call("POST", "/plans", first.agent, body)
        assert status < 300, plan
        return plan


class PlanningAgent(PlainAgent):
    def __init__(self, api, order, plans):
        super().__init__(api, order)
        self._plans = plans

    async def ask(self):
        self._view = await self._plans.propose(self._order)
        self._order.id, self.is_open = self._view["id"], self._view["decision"] is None


class SdkAgent:
    def __init__(self, client, order):
        self._client, self._order = client, order

    async def ask(self):
        request = Request(**self._order.fields(), screenshot=_screenshot(self._order))
        while True:
            try:
                self._ticket = await self._client.submit(request)
            except Unavailable:
                continue  # A short `timeout` also bounds the wait for acceptance. The key makes this safe.
            except Refused as refusal:
                self._order.refused[None, refusal.code] += 1
            else:
                self._order.id, self.is_open = self._ticket.id, self._ticket.status == "pending"
            return

    async def wait(self):
        self._decision = await self._ticket.wait()
        return self._decision.status, self._decision.args["amount"]

    async def act(self):
        try:
            async with self._decision.claim():
                self._order.ran.append(self._decision.args["amount"])
        except Refused as refusal:
            self._order.refused[None, refusal.code] += 1


class Gateway:
    """`handraise gateway` before a real MCP server, which writes each call that it runs into `ledger`."""

    def __init__(self, url, ledger):
        self.process = None
        self._env = {"HANDRAISE_URL": url, "HANDRAISE_TOKEN": "gateway-bot-token", "LEDGER": str(ledger)}
        self._log, self._ids, self._lock = ledger.with_name("gateway.log"), itertools.count(), asyncio.Lock()

    async def call(self, order):
        """As a model would: it repeats a call when it is told to, and never one whose outcome is unknown."""
        while True:
            async with self._lock:
                if self.process is None or self._reading.done():
                    await self._start()
            reply = await self._send("tools/call", name="refund", arguments=order.args())
            if reply is None:
                order.was_cut_off = True
                return
            text = reply["result"]["content"][0]["text"]
            if "same arguments" not in text:
                return text

    async def close(self):
        if self.process is not None:
            self.process.stdin.close()
            await self.process.wait()

    async def _start(self):
        await self.close()
        with self._log.open("a") as log:
            pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE, "stderr": log}
            command = [*GATEWAY, "shop", "--wait", "5", "--", *FIXTURE]
            self.process = await asyncio.create_subprocess_exec(*command, env=os.environ | self._env, **pipes)
        self._replies = {}
        self._reading = asyncio.create_task(self._read(self.process.stdout, self._replies))
        await self._send("initialize", **HELLO)
        self._write(method="notifications/initialized")

    def _write(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    async def _send(self, method, **params):
        if self._reading.done():
            return None
        self._replies[number := next(self._ids)] = reply = asyncio.Future()
        self._write(id=number, method=method, params=params)
        return await reply

    async def _read(self, lines, replies):
        async for line in lines:
            with suppress(KeyError, asyncio.InvalidStateError):
                message = json.loads(line)
                replies.pop(message["id"]).set_result(message)
        for reply in replies.values():
            with suppress(asyncio.InvalidStateError):
                reply.set_result(None)
