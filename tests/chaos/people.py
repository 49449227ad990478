"""People come and go, outsiders among them. They answer, edit, hand over and think again."""

import asyncio
import io
import time
from contextlib import suppress

from PIL import Image

from tests.chaos.orders import Sent
from tests.chaos.policy import ADMIN, MIX, PEOPLE, RECEIVERS, TRAVELLERS, account_of

# How often.
EDITS, HAND_OVERS, GRANTS_ENDED, CLICKS, OLD_TABS = 0.12, 0.2, 0.3, 0.7, 0.1


class People:
    def __init__(self, api, fakes):
        self._api, self._fakes = api, fakes

    async def answer(self, order, dice):
        """Until it is closed. Several may do this at once, so what one has seen may be out of date."""
        if MIX[order.kind].has_screenshot:
            png = await self._api.get(f"/requests/{order.id}/screenshot", ADMIN)
            if Image.open(io.BytesIO(png)).convert("RGB").getpixel((0, 0)) != order.colour:
                order.errors.append("not shown: another request's screenshot")
        card = order.group and await self._card(order)
        view = first = None
        while True:
            view = view or await self._api.get(f"/requests/{order.id}", ADMIN)
            first = first or view
            if view["decision"]:
                if view["grant"] and dice.random() < GRANTS_ENDED:
                    await asyncio.sleep(dice.random() / 2)
                    await self._post(order, dice.choice([view["grant"]["by"], ADMIN]), "end-grant", {})
                return
            person = dice.choice(
                view["waiting_for"] if view["waiting_for"] and dice.random() < 0.7 else PEOPLE
            )
            if view["approvals"] and dice.random() < 0.15:
                view = await self._post(order, dice.choice([*view["approvals"], person]), "revoke", {})
            elif view["grace_until"]:
                view = await asyncio.sleep(0.5)
            elif order.rule == "staged" and dice.random() < HAND_OVERS:
                view = await self._post(order, person, "hand-over", {"to": dice.choice(RECEIVERS)})
            elif card and dice.random() < CLICKS:
                view = await self._click(order, person, card)
            else:
                view = await self._decide(order, person, first if dice.random() < OLD_TABS else view, dice)

    async def revoke(self, order, dice):
        await asyncio.sleep(dice.random() * 0.01)
        sayers = [each.person for each in order.sent]
        await self._post(order, dice.choice([*sayers, ADMIN]), "revoke", {})

    async def travel(self, dice):
        while True:
            person = dice.choice(TRAVELLERS)
            await self._api.call("PUT", "/people/me/away", person, {"until": "1d"})
            await asyncio.sleep(dice.uniform(1, 5))
            await self._api.call("DELETE", "/people/me/away", person)

    async def _decide(self, order, person, view, dice):
        body = {"verdict": "reject" if dice.random() < 0.08 else "approve", "revision": view["revision"]}
        if body["verdict"] == "approve" and dice.random() < EDITS:
            body["args"] = {"amount": dice.randrange(101, 999)}
        grant = dice.choice([0, 2, 10, 30]) if order.rule == "grant" and "args" not in body else 0
        if grant and body["verdict"] == "approve":
            body["grant"] = f"{grant}s"
        amount = body.get("args", view["args"])["amount"]
        order.sent.append(Sent(person, body["verdict"], str(amount), time.monotonic(), grant))
        if order.plan and dice.random() < 0.5:
            return await self._decide_in_plan(order, person, body)
        return await self._post(order, person, "decision", body)

    async def _decide_in_plan(self, order, person, body):
        verdict = body.pop("verdict")
        path, items = f"/plans/{order.plan}/decision", [body | {"id": order.id}]
        status, reply = await self._api.call("POST", path, person, {verdict: items})
        if status == 200 and reply["results"][0]["ok"]:
            order.accepted.append((person, verdict))

    async def _post(self, order, person, verb, body):
        """The view, unless it was refused."""
        status, reply = await self._api.call("POST", f"/requests/{order.id}/{verb}", person, body)
        if status != 200:
            order.refused[person, reply["code"]] += 1
            return None
        order.accepted.append((person, body.get("verdict", verb)))
        if reply["decision"]:
            order.told.append((reply["status"], reply["args"]["amount"]))
        return reply

    async def _card(self, order):
        """None if it is slow to come, or is folded into a summary."""
        platform, _, address = order.group.partition(":")
        for _ in range(10):
            await asyncio.sleep(0.3)
            for card in self._fakes[platform].cards(address)[:-10:-1]:
                if f"Order {order.number}." in (str(card.document) if platform == "feishu" else card.text):
                    return card
        return None

    async def _click(self, order, person, card):
        seen, account = card.as_seen_now(), account_of(person, order.group.partition(":")[0])
        if "Approve" in seen.buttons:
            order.sent.append(Sent(person, "approve", seen.text, time.monotonic()))
            with suppress(Exception):  # no bot may be there to take it
                await asyncio.to_thread(seen.click, account, "Approve")
        await asyncio.sleep(0.1)
