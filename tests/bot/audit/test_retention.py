import os
import time

import pytest

from handraise.bot.api import agents
from handraise.bot.audit import notice_rollback, recorded_events, retention, seal_events, verify_store
from handraise.bot.audit.retention import archive_closed, expire_screenshots
from handraise.bot.commands.stop_switch import switch
from handraise.bot.learning.proposals import propose_rules
from handraise.model import streams
from handraise.model.commands import Act, Release, Report, TakeClaim
from handraise.store.delivery import outbox
from handraise.store.redis import keys
from handraise.store.redis.connection import StoreError
from handraise.store.requests import archive, lookup
from handraise.store.requests.cases import raise_format
from handraise.store.requests.lookup import all_cases, find_case, find_deliveries, find_task, find_timeline
from handraise.util.problem import Problem
from tests.commands import ADMIN, actor, approved, ask, decide, picture, still_commands
from tests.fakes.waiting import eventually
from tests.fakes.webhook import FakeReceiver

DAY = 86400


@pytest.fixture
def receiver():
    made = FakeReceiver()
    yield made
    made.close()


def with_webhook(receiver):
    rules = [{"name": "default", "steps": [{"to": ["finance"], "via": ["webhook"]}]}]
    return {"connectors": {"webhook": receiver.settings()}, "rules": rules}


def contents(redis, *, expiring=False):
    """Each key that will not expire by itself, or with `expiring` each key, with all that it holds."""
    readers = {
        "string": redis.get,
        "list": lambda key: redis.lrange(key, 0, -1),
        "set": redis.smembers,
        "zset": lambda key: redis.zrange(key, 0, -1),
        "hash": redis.hgetall,
        "stream": redis.xrange,
    }
    names = redis.scan_iter("handraise:*")
    kinds = {key: redis.type(key) for key in names if expiring or redis.ttl(key) == -1}
    return {key: readers[kind](key) for key, kind in kinds.items() if kind != "none"}


def pass_time(world, seconds):
    """For Redis too, whose own clock cannot be moved."""
    world.clock.offset += seconds
    for key in world.commands.store.redis.keys("handraise:*"):
        if (left := world.commands.store.redis.ttl(key)) >= 0:
            world.commands.store.redis.expire(key, left - seconds)


def test_a_closed_request_leaves_redis_whole_and_still_opens(world, receiver):
    commands = world.start(**with_webhook(receiver)).commands
    request = world.submit(key="k-8812", task="t-8812", checkpoint={"step": 3}, args={"n": 1}, editable=["n"])
    receiver.expect_card()
    code = world.case(request).code
    assert world.decide(request, args={"n": 2}).status_code == 200
    world.settle()
    id = request["id"]
    before = (
        find_case(commands.store, id),
        find_timeline(commands.store, id),
        find_deliveries(commands.store, id),
        world.read(id, "mei"),
    )
    assert before[2]["webhook:"].sent_at

    world.clock.offset += 29 * DAY
    archive_closed(commands.store, commands.setup, commands.clock())
    assert commands.store.redis.exists(keys.case(id))
    world.clock.offset += 2 * DAY
    eventually(
        lambda: (
            archive_closed(commands.store, commands.setup, commands.clock())
            or not commands.store.redis.exists(keys.TASKS)
        )
    )
    seal_events(commands, at_once=True)

    left = str(contents(commands.store.redis)) + str(
        commands.store.redis.xrange(streams.replies("order-bot"))
    )
    assert not [trace for trace in (id, "k-8812", "t-8812", f"code:{code}") if trace in left]
    assert (
        find_case(commands.store, id),
        find_timeline(commands.store, id),
        find_deliveries(commands.store, id),
        world.read(id, "mei"),
    ) == before
    assert find_task(commands.store, "order-bot", "t-8812")[0].id == "t-8812"
    assert world.call("GET", f"/v1/requests/{id}", "otto").status_code == 404
    assert world.decide(request, "omar", "reject").status_code == 409
    assert world.call("POST", f"/v1/requests/{id}/claim").status_code == 409
    assert world.submit(key="k-8812")["id"] != id
    assert verify_store(commands.store, commands.setup.keyring).requests == 1


def test_no_secret_outlives_retention_and_the_record_still_vouches_for_the_rest(world, commands):
    token = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    agents.update_task(
        commands, "order-bot", f'{{"task": "t", "goal": "Use {token}", "step": "Got {token}"}}'
    )
    case = approved(commands, task="t", args={"token": token, "amount": 120}, reasoning=f"With {token}")
    assert token in str(commands.store.redis.xrange(streams.replies("order-bot")))
    world.clock.offset += 31 * DAY
    archive_closed(commands.store, commands.setup, commands.clock())
    seal_events(commands, at_once=True)
    files = "".join(path.read_text() for path in commands.setup.data_dir.rglob("*.json*"))
    assert "Got " in files and token not in files + str(contents(commands.store.redis, expiring=True))
    report = verify_store(commands.store, commands.setup.keyring)
    assert (report.faults, report.requests) == ([], 1)
    (path,) = commands.setup.data_dir.rglob(f"{case.id}.json")
    path.write_text(path.read_text().replace('"amount":120', '"amount":5000'))
    assert verify_store(commands.store, commands.setup.keyring).faults[0].problem.endswith("arguments")


def test_an_archive_from_before_masking_opens_whole_and_verifies(world, commands, monkeypatch):
    monkeypatch.setattr(retention, "masked", lambda case: case)
    case = approved(commands, args={"password": "hunter2"})
    world.clock.offset += 31 * DAY
    archive_closed(commands.store, commands.setup, commands.clock())
    assert archive.get_case(commands.store.files, case.id).case == find_case(commands.store, case.id) == case
    assert verify_store(commands.store, commands.setup.keyring).requests == 1


def test_retention_and_sealing_empty_a_full_redis(world, commands):
    approved(commands, task="t", args={"password": "hunter2"})
    commands.store.redis.config_set("maxmemory", 1)
    world.clock.offset += 31 * DAY
    raise_format(commands.store)
    archive_closed(commands.store, commands.setup, commands.clock())
    seal_events(commands, at_once=True)
    notice_rollback(commands)
    assert not commands.store.redis.exists(keys.index("all"), keys.TASKS, "handraise:audit:unsealed")


def test_a_refused_request_leaves_no_screenshot(world):
    rules = [{"name": "refunds", "when": "action == 'refund'", "steps": [{"to": ["mei"]}]}]
    commands = still_commands(world, rules=rules, max_open=1)
    first = ask(commands, key="k")
    for fields in ({}, {"key": "k", "args": {"n": 2}}, {"revises": "req_unknown"}):
        with pytest.raises(Problem):
            ask(commands, screenshot=picture("red"), **fields)
    decide(commands, first)
    with pytest.raises(Problem):
        ask(commands, screenshot=picture("red"), action="no-rule")
    commands.store.redis.config_set("maxmemory", 1)
    with pytest.raises(StoreError):
        ask(commands, screenshot=picture("red"))
    assert not list(commands.setup.data_dir.rglob("*.png"))


def test_redis_stays_flat_over_a_long_run(world):
    commands, sizes = still_commands(world, retention="2d", screenshot_retention="1d"), []
    for day in range(12):
        for number in range(15):
            name = f"{day:02}-{number:02}"
            agents.update_task(commands, "order-bot", f'{{"task": "{name}", "step": "Opened"}}')
            shot = picture((day, number, 0))
            case = ask(commands, key=name, task=name, args={"order": name}, checkpoint=name, screenshot=shot)
            decide(commands, case, ("approve", "reject")[number % 2])
        pass_time(world, DAY + 1)
        propose_rules(commands)
        archive_closed(commands.store, commands.setup, commands.clock())
        expire_screenshots(commands)
        seal_events(commands, at_once=True)
        held = list(filter(None, contents(commands.store.redis, expiring=True).values()))
        sizes.append((len(held), sum(len(value) for value in held if not isinstance(value, str))))
    # An action's evidence takes 7 days to reach its 100 answers.
    assert len({count for count, _ in sizes[3:]}) == len(set(sizes[7:])) == 1, sizes
    assert commands.store.redis.zcard(keys.index("all")) == 15
    assert len(list(all_cases(commands.store))) == 180
    assert verify_store(commands.store, commands.setup.keyring).faults == []


def test_what_is_still_in_use_stays(world, receiver):
    rules = [
        {"name": "card", "when": "action == 'card'", "steps": [{"to": ["mei"], "via": ["webhook"]}]},
        {"name": "long", "when": "action == 'long'", "valid_for": "3h", "steps": [{"to": ["mei"]}]},
        {"name": "default", "steps": [{"to": ["mei"]}]},
    ]
    commands = still_commands(world, **with_webhook(receiver) | {"rules": rules, "retention": "1h"})
    staying = [
        ask(commands, task="open"),
        approved(commands, action="card"),
        approved(commands, action="long"),
    ]
    leaving = approved(commands)
    switch(commands, ADMIN, "web", "order-bot", on=True)
    staying.append(approved(commands))
    world.clock.offset += 7200
    archive_closed(commands.store, commands.setup, commands.clock())
    assert commands.store.redis.zrange(keys.index("all"), 0, -1) == [case.id for case in staying]
    assert list(archive.case_ids(commands.store.files)) == [leaving.id]
    assert commands.store.redis.exists(keys.task("order-bot", "open"))

    # No card can be owed to a connector that has left the config.
    world.configure(connectors=None, rules=rules[1:])
    archive_closed(commands.store, commands.setup, commands.clock())
    assert not commands.store.redis.exists(
        keys.case(staying[1].id), outbox.entries_key("webhook:"), outbox.UNSENT
    )


def test_a_claim_that_lands_during_the_move_is_kept(world, commands, monkeypatch):
    case, put = approved(commands), archive.put_case
    world.clock.offset += 31 * DAY

    def put_and_claim(files, archived):
        put(files, archived)
        commands.apply(case.id, TakeClaim(claim_id="late"))

    monkeypatch.setattr(archive, "put_case", put_and_claim)
    archive_closed(commands.store, commands.setup, commands.clock())
    assert commands.store.redis.exists(keys.case(case.id))
    world.clock.offset += 31 * DAY
    archive_closed(commands.store, commands.setup, commands.clock())
    assert archive.get_case(commands.store.files, case.id).case.claims["act"].id == "late"


def test_the_agent_has_time_to_act_on_a_late_undo_or_release_and_to_report(world):
    tip = {"name": "tip", "when": "action == 'tip'", "autonomy": "notify", "steps": [{"to": ["mei"]}]}
    commands = still_commands(world, retention="1h", rules=[tip, *world.config["rules"]])
    undone = ask(commands, action="tip", undo_for=DAY)
    switch(commands, ADMIN, "web", "order-bot", on=True)
    held = approved(commands)
    world.clock.offset += 7200
    switch(commands, ADMIN, "web", "order-bot", on=False)
    for case, news, purpose in ((undone, Act(actor("mei", "api"), "undo"), "undo"), (held, Release(), "act")):
        for command in (news, TakeClaim(purpose=purpose), Report(ok=True, purpose=purpose)):
            commands.apply(case.id, command)
            world.clock.offset += 3000
            archive_closed(commands.store, commands.setup, commands.clock())
    assert list(archive.case_ids(commands.store.files)) == [undone.id, held.id]


def test_a_task_whose_id_is_used_again_does_not_overwrite_the_archived_one(world, commands):
    for step in ("January", "February"):
        agents.update_task(commands, "order-bot", f'{{"task": "payroll", "step": "{step}"}}')
        world.clock.offset += 31 * DAY
        archive_closed(commands.store, commands.setup, commands.clock())
    assert [each.steps[0].text for each in archive.all_tasks(commands.store.files)] == ["January", "February"]
    assert find_task(commands.store, "order-bot", "payroll")[1][0].text == "February"


def test_nothing_leaves_redis_while_the_archive_fails(world, commands):
    case = approved(commands)
    world.clock.offset += 31 * DAY
    commands.setup.data_dir.mkdir(exist_ok=True)
    (commands.setup.data_dir / "archive").write_text("not a folder")
    with pytest.raises(OSError):
        archive_closed(commands.store, commands.setup, commands.clock())
    assert find_case(commands.store, case.id) == case
    (commands.setup.data_dir / "archive").unlink()
    archive_closed(commands.store, commands.setup, commands.clock())
    assert not commands.store.redis.exists(keys.case(case.id))


def test_all_cases_misses_none_that_moves_meanwhile(world, commands, monkeypatch):
    monkeypatch.setattr(lookup, "_PAGE", 3)
    monkeypatch.setattr(retention, "_BATCH", 2)
    made = [ask(commands) if number % 4 == 0 else approved(commands) for number in range(14)]
    reader = all_cases(commands.store)
    first = [next(reader), next(reader)]
    world.clock.offset += 31 * DAY
    archive_closed(commands.store, commands.setup, commands.clock())
    assert commands.store.redis.zcard(keys.index("all")) == 4
    assert [*first, *reader] == list(all_cases(commands.store)) == made
    assert list(all_cases(commands.store, made[6].created_at)) == made[6:]
    assert list(all_cases(commands.store, time.time() + DAY)) == []


def test_an_id_names_no_other_file(commands):
    commands.store.files.put("archive/v1/other.json", b"{}")
    assert [
        find_case(commands.store, id) for id in ("../other", "req_/../../other", "req_\0", "x" * 5000, "")
    ] == [None] * 5


def test_screenshots_expire_without_breaking_the_chain(world):
    commands = still_commands(world, screenshot_retention="1d")
    alone, shared = (
        approved(commands, screenshot=picture(each), highlight=[(1, 1, 9, 9)]) for each in ("red", "blue")
    )
    waiting = ask(commands, screenshot=picture("blue"), highlight=[(1, 1, 9, 9)])

    def kept_after(hours):
        world.clock.offset += hours * 3600
        expire_screenshots(commands)
        assert verify_store(commands.store, commands.setup.keyring).faults == []
        return {path.stem for path in commands.setup.data_dir.rglob("*.png")}

    def files_of(case):
        return {case.screenshot.digest, case.screenshot.marked}

    assert kept_after(23) == files_of(alone) | files_of(shared)
    assert kept_after(3) == files_of(shared)
    decide(commands, waiting)
    assert kept_after(23) == files_of(shared)
    assert kept_after(3) == set()
    assert verify_store(commands.store, commands.setup.keyring).screenshots_expired == 2


def test_a_screenshot_that_is_sent_again_during_the_sweep_stays(world):
    commands = still_commands(world, screenshot_retention="1d")
    digest, record = commands.store.screenshots.put(b"png"), commands.record
    os.utime(next(commands.setup.data_dir.rglob("*.png")), (1, 1))
    commands.record = lambda *args, **detail: (
        record(*args, **detail),
        commands.store.screenshots.put(b"png"),
    )
    expire_screenshots(commands)
    assert [event.detail for event in recorded_events(commands.store, commands.setup.keyring)] == [
        {"digests": [digest]}
    ]
    assert commands.store.screenshots.get(digest) == b"png"


def test_a_secret_field_reaches_the_agent_and_no_file_or_log(world, commands, caplog):
    caplog.set_level("DEBUG", "handraise")
    fields = {"digits": {"type": "string", "writeOnly": True}, "note": {"type": "string"}}
    case = ask(commands, kind="input", form={"type": "object", "properties": fields})
    decide(commands, case, "answer", values={"digits": "zq-739-184", "note": "from-the-phone"})
    assert agents.read(commands, "order-bot", case.id).decision.values["digits"] == "zq-739-184"
    assert "zq-739-184" not in str(contents(commands.store.redis))
    world.clock.offset += 31 * DAY
    archive_closed(commands.store, commands.setup, commands.clock())
    seal_events(commands, at_once=True)
    for folder in ("audit", "archive"):
        text = "".join(path.read_text() for path in (commands.setup.data_dir / folder).rglob("*.json*"))
        assert "from-the-phone" in text and "zq-739-184" not in text
    assert caplog.records and "zq-739-184" not in str([vars(each) for each in caplog.records])
