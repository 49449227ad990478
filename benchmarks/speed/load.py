"""Blocked calls, cards and clicks, on one service, against the Slack stand-in."""

import asyncio
import time

from benchmarks.speed import service
from benchmarks.speed.wire import pairs_per_second, percentiles
from handraise.connectors.slack.connector import SlackConnector
from tests.fakes.slack import FakeSlack
from tests.world import BASE

CHANNELS = 20
# Longer than one long poll, so that every call asks again within it.
IDLE_SECONDS = 60


def _config(slack, world):
    slack.events_url = f"{world.url}/slack/events"
    slack.add_user("U_MEI")
    channels = [f"C0{number:03}" for number in range(CHANNELS + 1)]
    for channel in channels:
        slack.add_group(channel, ["U_MEI"])
    rules = [
        {"name": each, "when": f'action == "{each}"', "steps": [{"to": ["mei"], "via": [f"slack:{each}"]}]}
        for each in channels
    ]
    people = BASE["people"] | {"mei": {"token": "mei-token", "slack": "U_MEI"}}
    return {"connectors": {"slack": slack.settings("http")}, "people": people, "rules": rules + BASE["rules"]}


async def _cards_when_idle(world, slack):
    agent, times = service.connect(world, "order-bot"), []
    for number in range(3 * CHANNELS):
        started, before = time.perf_counter(), len(slack.messages)
        await service.create(agent, action=f"C0{number % CHANNELS:03}")
        while len(slack.messages) == before:
            await asyncio.sleep(0.001)
        times.append(time.perf_counter() - started)
        await asyncio.sleep(0.3)
    return percentiles(times)


async def _cards_under_backlog(world, slack):
    """Critical requests, which no digest may fold, all for one channel."""
    agent, channel = service.connect(world, "order-bot"), f"C0{CHANNELS:03}"
    for _ in range(40):
        await service.create(agent, action=channel, risk="critical")
    await asyncio.sleep(2)  # past the first burst
    before, started = len(slack.cards(channel)), time.perf_counter()
    await asyncio.sleep(30)
    rate = (len(slack.cards(channel)) - before) / (time.perf_counter() - started)
    return round(rate / SlackConnector.traits.per_destination, 2)


async def _hold(world, request_id, delay, attached):
    connection = service.connect(world, "order-bot")
    await asyncio.sleep(delay)
    attached.append(request_id)
    while True:
        status, view = await connection.call("GET", f"/v1/requests/{request_id}?wait=55")
        if status != 200 or view["status"] != "pending":
            connection.close()
            return status == 200 and view["status"] == "approved"


async def _clicks(cards):
    times = []
    for card in cards:
        started = time.perf_counter()
        await asyncio.to_thread(card.click, "U_MEI", "Approve")
        times.append(time.perf_counter() - started)
        await asyncio.sleep(0.1)
    return percentiles(times)


async def measure(calls):
    with FakeSlack() as slack, service.serving(lambda world: _config(slack, world)) as world:
        await asyncio.sleep(3)
        result = {
            "card": await _cards_when_idle(world, slack),
            "backlog": await _cards_under_backlog(world, slack),
        }
        empty, _ = service.usage(world)
        ids = await service.in_lanes(world, "order-bot", lambda agent, _: service.create(agent), range(calls))
        attached = []
        held = asyncio.gather(*(_hold(world, each, n / 500, attached) for n, each in enumerate(ids)))
        await asyncio.sleep(calls / 500 + 10)
        _, cpu = service.usage(world)
        await asyncio.sleep(IDLE_SECONDS)
        memory, later = service.usage(world)
        result["held"] = {
            "calls": len(attached),
            "cpu_percent": round(100 * (later - cpu) / IDLE_SECONDS, 1),
            "kb_each": round((memory - empty) / calls / 1000, 1),
        }
        flood = pairs_per_second(lambda: service.client(world), 32, 15)
        result["click"], result["flood"] = await asyncio.gather(_clicks(slack.cards()[:100]), flood)
        await service.in_lanes(world, "mei", service.decide, ids)
        result["held"]["lost"] = calls - sum(await asyncio.wait_for(held, 120))
    return result
