import os
import time

import pytest

from handraise.bot.api import agents
from handraise.bot.audit import recorded_events, retention, seal_events, verify_store
from handraise.bot.audit.retention import archive_closed, expire_screenshots
from handraise.bot.desk import desk
from handraise.bot.desk.stop_switch import switch
from handraise.bot.learning.proposals import propose_rules
from handraise.core.commands import AskUndo, Release, Report, TakeClaim
from handraise.store import archive, keys, lookup, outbox
from handraise.store.lookup import all_cases, find_case, find_deliveries, find_task, find_timeline
from tests.desk import approved, ask, decide, picture, still_bot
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
    for key in world.bot.redis.keys("handraise:*"):
        if (left := world.bot.redis.ttl(key)) >= 0:
            world.bot.redis.expire(key, left - seconds)


def test_a_closed_request_leaves_redis_whole_and_still_opens(world, receiver):
    bot = world.start(**with_webhook(receiver)).bot
    request = world.submit(key="k-8812", task="t-8812", checkpoint={"step": 3}, args={"n": 1}, editable=["n"])
    receiver.expect_card()
    code = world.case(request).code
    assert world.decide(request, args={"n": 2}).status_code == 200
    world.settle()
    id = request["id"]
    before = find_case(bot, id), find_timeline(bot, id), find_deliveries(bot, id), world.read(id, "mei")
    assert before[2]["webhook:"].sent_at

    world.clock.offset += 29 * DAY
    archive_closed(bot)
    assert bot.redis.exists(keys.case(id))
    world.clock.offset += 2 * DAY
    eventually(lambda: archive_closed(bot) or not bot.redis.exists(keys.TASKS))
    seal_events(bot, at_once=True)

    # An agent's replies are a stream of bounded length.
    left = str({key: value for key, value in contents(bot.redis).items() if ":replies:" not in key})
    assert not [trace for trace in (id, "k-8812", "t-8812", f"code:{code}") if trace in left]
    assert (
        find_case(bot, id),
        find_timeline(bot, id),
        find_deliveries(bot, id),
        world.read(id, "mei"),
    ) == before
    assert find_task(bot, "order-bot", "t-8812")[0].id == "t-8812"
    assert world.call("GET", f"/v1/requests/{id}", "otto").status_code == 404
    assert world.decide(request, "omar", "reject").status_code == 409
    assert world.call("POST", f"/v1/requests/{id}/claim").status_code == 409
    assert world.submit(key="k-8812")["id"] != id
    assert verify_store(bot).requests == 1


def test_redis_stays_flat_over_a_long_run(world):
    bot, sizes = still_bot(world, retention="2d", screenshot_retention="1d"), []
    for day in range(12):
        for number in range(15):
            name = f"{day:02}-{number:02}"
            agents.update_task(bot, "order-bot", f'{{"task": "{name}", "step": "Opened"}}')
            shot = picture((day, number, 0))
            case = ask(bot, key=name, task=name, args={"order": name}, checkpoint=name, screenshot=shot)
            decide(bot, case, ("approve", "reject")[number % 2])
        pass_time(world, DAY + 1)
        for chore in (propose_rules, archive_closed, expire_screenshots):
            chore(bot)
        seal_events(bot, at_once=True)
        held = [value for key, value in contents(bot.redis, expiring=True).items() if ":replies:" not in key]
        sizes.append((len(held), sum(len(value) for value in held if not isinstance(value, str))))
    # An action's evidence takes 7 days to reach its 100 answers.
    assert len({count for count, _ in sizes[3:]}) == len(set(sizes[7:])) == 1, sizes
    assert bot.redis.zcard(keys.index("all")) == 15
    assert len(list(all_cases(bot))) == 180
    assert verify_store(bot).faults == []


def test_what_is_still_in_use_stays(world, receiver):
    rules = [
        {"name": "card", "when": "action == 'card'", "steps": [{"to": ["mei"], "via": ["webhook"]}]},
        {"name": "long", "when": "action == 'long'", "valid_for": "3h", "steps": [{"to": ["mei"]}]},
        {"name": "default", "steps": [{"to": ["mei"]}]},
    ]
    bot = still_bot(world, **with_webhook(receiver) | {"rules": rules, "retention": "1h"})
    staying = [ask(bot, task="open"), approved(bot, action="card"), approved(bot, action="long")]
    leaving = approved(bot)
    switch(bot, "order-bot", on=True, by="ada", via="api")
    staying.append(approved(bot))
    world.clock.offset += 7200
    archive_closed(bot)
    assert bot.redis.zrange(keys.index("all"), 0, -1) == [case.id for case in staying]
    assert list(archive.case_ids(bot.files)) == [leaving.id]
    assert bot.redis.exists(keys.task("order-bot", "open"))

    # No card can be owed to a connector that has left the config.
    world.configure(connectors=None, rules=rules[1:])
    archive_closed(bot)
    assert not bot.redis.exists(keys.case(staying[1].id), outbox.entries_key("webhook:"), outbox.UNSENT)


def test_a_claim_that_lands_during_the_move_is_kept(world, bot, monkeypatch):
    case, put = approved(bot), archive.put_case
    world.clock.offset += 31 * DAY

    def put_and_claim(files, archived):
        put(files, archived)
        desk.apply(bot, case.id, TakeClaim(claim_id="late"))

    monkeypatch.setattr(archive, "put_case", put_and_claim)
    archive_closed(bot)
    assert bot.redis.exists(keys.case(case.id))
    world.clock.offset += 31 * DAY
    archive_closed(bot)
    assert archive.get_case(bot.files, case.id).case.claims["act"].id == "late"


def test_the_agent_has_time_to_act_on_a_late_undo_or_release_and_to_report(world):
    tip = {"name": "tip", "when": "action == 'tip'", "autonomy": "notify", "steps": [{"to": ["mei"]}]}
    bot = still_bot(world, retention="1h", rules=[tip, *world.config["rules"]])
    undone = ask(bot, action="tip", undo_for=DAY)
    switch(bot, "order-bot", on=True, by="ada", via="api")
    held = approved(bot)
    world.clock.offset += 7200
    switch(bot, "order-bot", on=False, by="ada", via="api")
    for case, news, purpose in ((undone, AskUndo("mei", "api"), "undo"), (held, Release(), "act")):
        for command in (news, TakeClaim(purpose=purpose), Report(ok=True, purpose=purpose)):
            desk.apply(bot, case.id, command)
            world.clock.offset += 3000
            archive_closed(bot)
    assert list(archive.case_ids(bot.files)) == [undone.id, held.id]


def test_a_task_whose_id_is_used_again_does_not_overwrite_the_archived_one(world, bot):
    for step in ("January", "February"):
        agents.update_task(bot, "order-bot", f'{{"task": "payroll", "step": "{step}"}}')
        world.clock.offset += 31 * DAY
        archive_closed(bot)
    assert [each.steps[0].text for each in archive.all_tasks(bot.files)] == ["January", "February"]
    assert find_task(bot, "order-bot", "payroll")[1][0].text == "February"


def test_nothing_leaves_redis_while_the_archive_fails(world, bot):
    case = approved(bot)
    world.clock.offset += 31 * DAY
    bot.data_dir.mkdir(exist_ok=True)
    (bot.data_dir / "archive").write_text("not a folder")
    with pytest.raises(OSError):
        archive_closed(bot)
    assert find_case(bot, case.id) == case
    (bot.data_dir / "archive").unlink()
    archive_closed(bot)
    assert not bot.redis.exists(keys.case(case.id))


def test_all_cases_misses_none_that_moves_meanwhile(world, bot, monkeypatch):
    monkeypatch.setattr(lookup, "_PAGE", 3)
    monkeypatch.setattr(retention, "_BATCH", 2)
    made = [ask(bot) if number % 4 == 0 else approved(bot) for number in range(14)]
    reader = all_cases(bot)
    first = [next(reader), next(reader)]
    world.clock.offset += 31 * DAY
    archive_closed(bot)
    assert bot.redis.zcard(keys.index("all")) == 4
    assert [*first, *reader] == list(all_cases(bot)) == made
    assert list(all_cases(bot, made[6].created_at)) == made[6:]
    assert list(all_cases(bot, time.time() + DAY)) == []


def test_an_id_names_no_other_file(bot):
    bot.files.put("archive/v1/other.json", b"{}")
    assert [find_case(bot, id) for id in ("../other", "req_/../../other", "req_\0", "x" * 5000, "")] == [
        None
    ] * 5


def test_screenshots_expire_without_breaking_the_chain(world):
    bot = still_bot(world, screenshot_retention="1d")
    alone, shared = (
        approved(bot, screenshot=picture(each), highlight=[(1, 1, 9, 9)]) for each in ("red", "blue")
    )
    waiting = ask(bot, screenshot=picture("blue"), highlight=[(1, 1, 9, 9)])

    def kept_after(hours):
        world.clock.offset += hours * 3600
        expire_screenshots(bot)
        assert verify_store(bot).faults == []
        return {path.stem for path in bot.data_dir.rglob("*.png")}

    def files_of(case):
        return {case.screenshot.digest, case.screenshot.marked}

    assert kept_after(23) == files_of(alone) | files_of(shared)
    assert kept_after(3) == files_of(shared)
    decide(bot, waiting)
    assert kept_after(23) == files_of(shared)
    assert kept_after(3) == set()
    assert verify_store(bot).screenshots_expired == 2


def test_a_screenshot_that_is_sent_again_during_the_sweep_stays(world):
    bot = still_bot(world, screenshot_retention="1d")
    digest, record = bot.screenshots.put(b"png"), bot.record
    os.utime(next(bot.data_dir.rglob("*.png")), (1, 1))
    bot.record = lambda *args, **detail: (record(*args, **detail), bot.screenshots.put(b"png"))
    expire_screenshots(bot)
    assert [event.detail for event in recorded_events(bot)] == [{"digests": [digest]}]
    assert bot.screenshots.get(digest) == b"png"


def test_a_secret_field_reaches_the_agent_and_no_file_or_log(world, bot, caplog):
    caplog.set_level("DEBUG", "handraise")
    fields = {"digits": {"type": "string", "writeOnly": True}, "note": {"type": "string"}}
    case = ask(bot, kind="input", form={"type": "object", "properties": fields})
    decide(bot, case, "answer", values={"digits": "zq-739-184", "note": "from-the-phone"})
    assert agents.read(bot, "order-bot", case.id).decision.values["digits"] == "zq-739-184"
    assert "zq-739-184" not in str(contents(bot.redis))
    world.clock.offset += 31 * DAY
    archive_closed(bot)
    seal_events(bot, at_once=True)
    for folder in ("audit", "archive"):
        text = "".join(path.read_text() for path in (bot.data_dir / folder).rglob("*.json*"))
        assert "from-the-phone" in text and "zq-739-184" not in text
    assert caplog.records and "zq-739-184" not in str([vars(each) for each in caplog.records])
