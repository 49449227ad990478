"""Chaining and sealing lose and repeat nothing, whoever runs them and wherever they are stopped."""

import hashlib
import itertools
import json
import os
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from handraise.bot.audit import chain_events, reading, recorded_events, seal_events, sealing, verify_store
from handraise.bot.audit.chain import UNSEALED, read_head
from handraise.bot.audit.lines import public_keys, seal_line, segment_name
from handraise.bot.bot import Bot
from handraise.bot.config.keyring import Keyring
from handraise.store import keys
from tests.desk import approved, ask, decide, still_bot
from tests.fakes.waiting import eventually

OLD, NEW = "old-key-" * 4, "new-key-" * 4


def note(bot, numbers):
    for number in numbers:
        bot.record("noted", number=number)


def numbers(bot):
    report = verify_store(bot)
    assert report.ok, report.faults
    return [event.detail["number"] for event in recorded_events(bot) if event.type == "noted"]


def test_events_are_sealed_after_a_minute_and_leave_redis(world, bot):
    note(bot, range(3))
    chain_events(bot)
    seal_events(bot)
    assert (bot.redis.xlen(keys.EVENTS), bot.redis.llen(UNSEALED)) == (0, 3)
    world.clock.offset += 61
    seal_events(bot)
    assert not bot.redis.exists(UNSEALED)
    assert numbers(bot) == [0, 1, 2]


def test_the_format_is_as_documented(bot):
    """Checked with nothing of Handraise's, as an auditor's own script would."""
    approved(bot, title="退款 \u2028 line\nbreak")
    seal_events(bot, at_once=True)
    *entries, seal = (bot.data_dir / "audit/v1/000000/000000001.jsonl").read_bytes().splitlines()
    previous = "0" * 64
    for seq, line in enumerate(entries, 1):
        event = line.partition(b',"event":')[2][:-1]
        previous = hashlib.sha256(f"{seq} {previous} ".encode() + event).hexdigest()
        assert json.loads(line)["hash"] == previous
    text, fields = seal.removeprefix(b'{"seal":').partition(b',"signature"')[0], json.loads(seal)
    assert (fields["seal"]["hash"], fields["seal"]["key"]) == (previous, public_keys(bot.keyring)[0])
    key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(fields["seal"]["key"].removeprefix("ed25519:")))
    key.verify(bytes.fromhex(fields["signature"]), b"handraise audit seal\n" + text)


def test_several_bots_chain_seal_and_verify_at_once(world, bot, monkeypatch):
    monkeypatch.setattr(sealing, "SEGMENT_ENTRIES", 7)
    monkeypatch.setattr(reading, "_PAGE", 3)

    def work(first):
        own = Bot(world.config_path)
        for number in range(first, first + 60):
            note(own, [number])
            chain_events(own)
            seal_events(own)
            if number % 10 == 0:
                assert verify_store(own).faults == []

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, (0, 60, 120)))
    assert sorted(numbers(bot)) == list(range(180))
    assert read_head(bot.redis).segment == 180 // 7


class Killed(BaseException):
    pass


def test_a_kill_after_any_write_is_made_good(world, bot):
    for survives in itertools.count():
        victim, writes = Bot(world.config_path), itertools.count()

        def mortal(write, writes=writes, survives=survives):
            def wrapped(*arguments):
                result = write(*arguments)
                if next(writes) == survives:
                    raise Killed
                return result

            return wrapped

        victim.store._commit, victim.files.put = mortal(victim.store._commit), mortal(victim.files.put)
        note(bot, [2 * survives])
        try:
            seal_events(victim, at_once=True)
            break
        except Killed:
            note(bot, [2 * survives + 1])
            assert numbers(bot) == list(range(2 * survives + 2))
            seal_events(bot, at_once=True)
            assert not bot.redis.exists(UNSEALED)
    assert survives == 4  # chain, plan, file, trim
    assert numbers(bot) == list(range(9))


_SEALER = """
import os, sys
from pathlib import Path
from handraise.bot.audit import seal_events
from handraise.bot.bot import Bot

for line in sys.stdin:
    if (child := os.fork()) == 0:
        bot = Bot(Path(sys.argv[1]))
        while True:
            seal_events(bot, at_once=True)
    print(child, flush=True)
    os.waitpid(child, 0)
"""


def test_sigkill_at_random_moments(world, bot):
    chance, counter = random.Random(1), itertools.count()
    command = [sys.executable, "-c", _SEALER, str(world.config_path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as parent:
        for _ in range(12):
            print(file=parent.stdin, flush=True)
            child, before = int(parent.stdout.readline()), read_head(bot.redis).segment
            try:
                eventually(lambda at=before: note(bot, [next(counter)]) or read_head(bot.redis).segment > at)
                note(bot, [next(counter)])
                time.sleep(chance.uniform(0, 0.004))
            finally:
                os.kill(child, signal.SIGKILL)
    seal_events(bot, at_once=True)
    assert numbers(bot) == list(range(next(counter)))


def test_an_unreachable_archive_loses_nothing(bot):
    note(bot, range(3))
    blocker = bot.data_dir / "audit"
    blocker.parent.mkdir(exist_ok=True)
    blocker.write_text("not a folder")
    with pytest.raises(OSError):
        seal_events(bot, at_once=True)
    blocker.unlink()
    seal_events(bot, at_once=True)
    assert numbers(bot) == [0, 1, 2]


def test_a_file_in_the_next_segments_place_is_neither_trusted_nor_overwritten(bot):
    note(bot, range(3))
    bot.files.put(segment_name(1), b"junk\n")
    with pytest.raises(OSError, match="no valid seal"):
        seal_events(bot, at_once=True)
    assert (bot.files.get(segment_name(1)), bot.redis.llen(UNSEALED)) == (b"junk\n", 3)


def test_a_redis_older_than_the_archive_rejoins_it(bot):
    note(bot, [0, 1])
    chain_events(bot)
    note(bot, [2])
    case = ask(bot)
    copy = {key: bot.redis.execute_command("DUMP", key, NEVER_DECODE=True) for key in bot.redis.scan_iter()}
    decide(bot, case)
    for number in (3, 4):
        note(bot, [number])
        seal_events(bot, at_once=True)
    bot.redis.flushall()
    for key, value in copy.items():
        bot.redis.restore(key, 0, value)
    note(bot, [5])
    decide(bot, case, "reject")
    assert not verify_store(bot).ok
    seal_events(bot)
    assert numbers(bot) == list(range(6))
    assert [event.type for event in recorded_events(bot)].count("redis_rewound") == 1
    report = verify_store(bot)
    assert (report.requests, report.requests_absent) == (1, 1)


def test_old_segments_verify_after_the_old_key_is_gone(world):
    for number, secret in enumerate(([OLD], [NEW, OLD], [NEW])):
        bot = still_bot(world, secret_key=secret)
        note(bot, [number])
        seal_events(bot, at_once=True)
    assert numbers(bot) == [0, 1, 2]

    # Whoever took the old key cannot add to the record with it.
    note(bot, [3])
    seal_events(bot, at_once=True)
    entry, seal = bot.files.get(segment_name(4)).splitlines()
    forged = seal_line(Keyring([OLD]), 4, 4, json.loads(seal)["seal"]["hash"], 0)
    bot.files.put(segment_name(4), b"\n".join([entry, forged, b""]))
    assert [fault.entry for fault in verify_store(bot).faults] == [4]


def test_a_key_that_was_dropped_too_soon_can_be_named(world):
    note(old := still_bot(world, secret_key=OLD), [0])
    seal_events(old, at_once=True)
    key = public_keys(old.keyring)
    bot = still_bot(world, secret_key=NEW)
    assert key[0] in verify_store(bot).faults[0].problem
    assert verify_store(bot, keys=key).ok
