"""Writes this version's data set, which every later version must open: python -m tests.data_sets.make

Run it once for each release that stores anything new. Never regenerate or edit an earlier one.
"""

import json
import shutil
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from handraise.bot.audit import chain_events, seal_events
from handraise.bot.audit.lines import public_keys
from handraise.bot.audit.retention import archive_closed
from handraise.model.request import attachment_digest
from handraise.store.audit.record import read_head
from handraise.store.redis import keys
from handraise.store.requests.cases import raise_format
from tests.bot.enrollment.enrolling import enroll
from tests.commands import picture
from tests.fakes.waiting import eventually
from tests.fakes.webhook import FakeReceiver
from tests.world import BASE, World

CONFIG = {
    "secret_key": "not-a-secret-only-for-the-test-data-sets",
    "people": BASE["people"] | {"lena": BASE["people"]["lena"] | {"deputy": "otto"}},
    "services": {"payments": {"token": "payments-token", "actions": ["refund"]}},
    "enrollment": {"roles": ["finance"]},
    "rules": [
        {
            "name": "chain",
            "when": "action == 'transfer'",
            "stages": [{"name": name, "steps": [{"to": [name]}]} for name in ("finance", "risk")],
        },
        {
            "name": "shops",
            "when": "action == 'shop.update'",
            "steps": [{"to": ["finance"]}],
            "hand_over_to": ["otto"],
            "grants": {"max": "4h", "same": ["args.shop"]},
        },
        {"name": "slow", "when": "action == 'delete'", "steps": [{"to": ["finance"]}], "grace": "5m"},
        {"name": "two", "when": "action == 'pay'", "approvals": 2, "steps": [{"to": ["finance"]}]},
        {
            "name": "default",
            "steps": [{"to": ["finance"], "via": ["webhook"], "wait": "1h"}, {"to": ["risk"], "wait": "1h"}],
        },
    ],
}


def dump(redis):
    """Each key that would outlast an upgrade, as commands that any Redis or Valkey takes."""
    for key in sorted(redis.scan_iter("handraise:*")):
        seconds_left = redis.ttl(key)
        if 0 <= seconds_left < 600:
            continue
        match redis.type(key):
            case "string":
                yield ["SET", key, redis.get(key)]
            case "list":
                yield ["RPUSH", key, *redis.lrange(key, 0, -1)]
            case "set":
                yield ["SADD", key, *sorted(redis.smembers(key))]
            case "hash":
                yield ["HSET", key, *_flat(redis.hgetall(key).items())]
            case "zset":
                yield ["ZADD", key, *_flat(pair[::-1] for pair in redis.zrange(key, 0, -1, withscores=True))]
            case "stream":
                yield from (["XADD", key, id, *_flat(fields.items())] for id, fields in redis.xrange(key))
        if seconds_left > 0:
            yield ["EXPIRE", key, seconds_left]


def _flat(pairs):
    return [part for pair in pairs for part in pair]


def redeem(world, request_id, receipt=None):
    view = world.read(request_id)
    body = {"receipt": receipt or view["decision"]["receipt"], "action": "refund", "args": view["args"]}
    return world.call("POST", "/v1/receipts/redeem", "payments", body)


def live_through(world):
    def ask(name, **fields):
        request = world.submit(key=name, **fields)
        world.settle()
        return request["id"]

    def accepted(response):
        assert response.status_code == 200, response.text
        world.settle()

    shown = {"screenshot": picture("teal"), "highlight": [(8, 8, 20, 10)]}
    ids = {"archived": ask("archived", title="退款 8812?", args={"amount": 12.5}, task="old", **shown)}
    accepted(world.decide(ids["archived"]))
    accepted(world.call("POST", f"/v1/requests/{ids['archived']}/claim"))
    accepted(world.call("POST", f"/v1/requests/{ids['archived']}/result", body={"ok": True}))
    world.advance(days=31)
    eventually(
        lambda: (
            archive_closed(world.commands.store, world.commands.setup, world.commands.clock())
            or not world.commands.store.redis.exists(keys.CLOSED, keys.TASKS)
        )
    )

    ids["paused"] = ask("paused", timeout=60, checkpoint={"step": 3})
    world.advance(minutes=2)
    seal_events(world.commands, at_once=True)
    accepted(world.call("POST", "/v1/tasks", body={"task": "new", "goal": "Ship it", "step": "Opened it"}))
    ids["pending"] = ask("pending", task="new", screenshot=picture("navy"))
    ids["choice"] = ask("choice", kind="choose", options=["Save", "Save as"])
    ids["half approved"] = ask("half approved", action="pay")
    accepted(world.decide(ids["half approved"]))
    ids["edited"] = ask("edited", args={"amount": 400}, editable=["amount"], checkpoint=[1])
    accepted(world.decide(ids["edited"], args={"amount": 40}))
    ids["rejected"] = ask("rejected")
    accepted(world.decide(ids["rejected"], verdict="reject", feedback="Not this one"))

    def press(name, verb, who, **body):
        accepted(world.call("POST", f"/v1/requests/{ids[name]}/{verb}", who, body))

    ids["second stage"] = ask("second stage", action="transfer")
    accepted(world.decide(ids["second stage"], feedback="The invoice matches"))
    ids["granted"] = ask("granted", action="shop.update", args={"shop": "berlin"})
    accepted(world.decide(ids["granted"], grant="4h"))
    ids["by grant"] = ask("by grant", action="shop.update", args={"shop": "berlin"})
    ids["handed over"] = ask("handed over", action="shop.update", args={"shop": "paris"})
    press("handed over", "hand-over", "omar", to="otto", note="Your shop")
    ids["revoked"] = ask("revoked")
    accepted(world.decide(ids["revoked"]))
    press("revoked", "revoke", "mei", note="Wrong order")
    script = "-- 第一行\nDROP TABLE carts;"
    ids["discussed"] = ask("discussed", args={"sql": attachment_digest(script)}, attachment=script)
    press("discussed", "comments", "omar", text="哪个订单？")
    ids["redeemed"] = ask("redeemed", args={"amount": 7})
    accepted(world.decide(ids["redeemed"]))
    accepted(redeem(world, ids["redeemed"]))
    ids["unredeemed"] = ask("unredeemed", args={"amount": 8})
    accepted(world.decide(ids["unredeemed"]))
    for name in ("first item", "second item"):
        item = {"action": "refund", "title": name, "args": {"amount": 9}}
        plan = world.call("POST", "/v1/plans", body={"title": name, "key": name, "items": [item]}).json()
        ids[name] = plan["items"][0]["id"]
        world.settle()
    accepted(world.decide(ids["first item"]))
    ids["in grace"] = ask("in grace", action="delete")
    accepted(world.decide(ids["in grace"]))
    accepted(world.call("PUT", "/v1/people/lena/away", "lena", {"until": "3d"}))
    return ids


def make(target, world, receiver):
    world.start(**CONFIG, connectors={"webhook": receiver.settings()})
    ids = live_through(world)
    token = enroll(world.commands, "omar")[0]
    views = {name: world.read(id) for name, id in ids.items()}
    world.stop()
    chain_events(world.commands.store, world.commands.clock())
    raise_format(world.commands.store)
    head = read_head(world.commands.store)
    world.commands.record("seal_asked", via="cli")  # one event that is not chained yet
    facts = {
        "at": world.clock(),
        "config": CONFIG,
        "key": public_keys(world.commands.setup.keyring)[0],
        "enrolled": token,
        "receipt": views["unredeemed"]["decision"]["receipt"],
        "head": f"{head.seq}:{head.hash}",
        "requests": {name: {"id": view["id"], "status": view["status"]} for name, view in views.items()},
    }
    shutil.copytree(world.commands.setup.data_dir, target / "files")
    (target / "facts.json").write_text(json.dumps(facts, indent=2) + "\n")
    (target / "redis.jsonl").write_text(
        "".join(json.dumps(each) + "\n" for each in dump(world.commands.store.redis))
    )


if __name__ == "__main__":
    target = Path(__file__).parent / version("handraise")
    if target.exists():
        sys.exit(f"{target} exists, and a released data set must not change. Raise the version first.")
    with tempfile.TemporaryDirectory() as folder, FakeReceiver() as receiver:
        world = World(Path(folder))
        try:
            make(target, world, receiver)
        finally:
            world.close()
