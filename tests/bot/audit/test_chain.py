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
from handraise.bot.audit.lines import public_keys, seal_line, segment_name
from handraise.bot.commands.handler import Commands
from handraise.bot.config.keyring import Keyring
from handraise.store.audit.record import UNSEALED, read_head
from handraise.store.redis import keys
from tests.commands import approved, ask, decide, still_commands
from tests.fakes.waiting import eventually

OLD, NEW = "old-key-" * 4, "new-key-" * 4


def note(commands, numbers):
    for number in numbers:
        commands.record("noted", number=number)


def numbers(commands):
    report = verify_store(commands.store, commands.setup.keyring)
    assert report.ok, report.faults
    return [
        event.detail["number"]
        for event in recorded_events(commands.store, commands.setup.keyring)
        if event.type == "noted"
    ]


def test_events_are_sealed_after_a_minute_and_leave_redis(world, commands):
    note(commands, range(3))
    chain_events(commands.store, commands.clock())
    seal_events(commands)
    assert (commands.store.redis.xlen(keys.EVENTS), commands.store.redis.llen(UNSEALED)) == (0, 3)
    world.clock.offset += 61
    seal_events(commands)
    assert not commands.store.redis.exists(UNSEALED)
    assert numbers(commands) == [0, 1, 2]


def test_the_format_is_as_documented(commands):
    """Checked with nothing of Handraise's, as an auditor's own script would."""
    approved(commands, title="退款 \u2028 line\nbreak")
    seal_events(commands, at_once=True)
    *entries, seal = (commands.setup.data_dir / "audit/v1/000000/000000001.jsonl").read_bytes().splitlines()
    previous = "0" * 64
    for seq, line in enumerate(entries, 1):
        event = line.partition(b',"event":')[2][:-1]
        previous = hashlib.sha256(f"{seq} {previous} ".encode() + event).hexdigest()
        assert json.loads(line)["hash"] == previous
    text, fields = seal.removeprefix(b'{"seal":').partition(b',"signature"')[0], json.loads(seal)
    assert (fields["seal"]["hash"], fields["seal"]["key"]) == (
        previous,
        public_keys(commands.setup.keyring)[0],
    )
    key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(fields["seal"]["key"].removeprefix("ed25519:")))
    key.verify(bytes.fromhex(fields["signature"]), b"handraise audit seal\n" + text)


def test_several_bots_chain_seal_and_verify_at_once(world, commands, monkeypatch):
    monkeypatch.setattr(sealing, "SEGMENT_ENTRIES", 7)
    monkeypatch.setattr(reading, "_PAGE", 3)

    def work(first):
        own = Commands.open(world.config_path)
        for number in range(first, first + 60):
            note(own, [number])
            chain_events(own.store, own.clock())
            seal_events(own)
            if number % 10 == 0:
                assert verify_store(own.store, own.setup.keyring).faults == []

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, (0, 60, 120)))
    assert sorted(numbers(commands)) == list(range(180))
    assert read_head(commands.store).segment == 180 // 7


class Killed(BaseException):
    pass


def test_a_kill_after_any_write_is_made_good(world, commands):
    for survives in itertools.count():
        victim, writes = Commands.open(world.config_path), itertools.count()

        def mortal(write, writes=writes, survives=survives):
            def wrapped(*arguments):
                result = write(*arguments)
                if next(writes) == survives:
                    raise Killed
                return result

            return wrapped

        victim.store._commit, victim.store.files.put = (
            mortal(victim.store._commit),
            mortal(victim.store.files.put),
        )
        note(commands, [2 * survives])
        try:
            seal_events(victim, at_once=True)
            break
        except Killed:
            note(commands, [2 * survives + 1])
            assert numbers(commands) == list(range(2 * survives + 2))
            seal_events(commands, at_once=True)
            assert not commands.store.redis.exists(UNSEALED)
    assert survives == 4  # chain, plan, file, trim
    assert numbers(commands) == list(range(9))


_SEALER = """
import os, sys
from pathlib import Path
from handraise.bot.audit import seal_events
from handraise.bot.commands.handler import Commands

for line in sys.stdin:
    if (child := os.fork()) == 0:
        bot = Commands.open(Path(sys.argv[1]))
        while True:
            seal_events(bot, at_once=True)
    print(child, flush=True)
    os.waitpid(child, 0)
"""


def test_sigkill_at_random_moments(world, commands):
    chance, counter = random.Random(1), itertools.count()
    command = [sys.executable, "-c", _SEALER, str(world.config_path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as parent:
        for _ in range(12):
            print(file=parent.stdin, flush=True)
            child, before = int(parent.stdout.readline()), read_head(commands.store).segment
            try:
                eventually(
                    lambda at=before: (
                        note(commands, [next(counter)]) or read_head(commands.store).segment > at
                    )
                )
                note(commands, [next(counter)])
                time.sleep(chance.uniform(0, 0.004))
            finally:
                os.kill(child, signal.SIGKILL)
    seal_events(commands, at_once=True)
    assert numbers(commands) == list(range(next(counter)))


def test_an_unreachable_archive_loses_nothing(commands):
    note(commands, range(3))
    blocker = commands.setup.data_dir / "audit"
    blocker.parent.mkdir(exist_ok=True)
    blocker.write_text("not a folder")
    with pytest.raises(OSError):
        seal_events(commands, at_once=True)
    blocker.unlink()
    seal_events(commands, at_once=True)
    assert numbers(commands) == [0, 1, 2]


def test_a_file_in_the_next_segments_place_is_neither_trusted_nor_overwritten(commands):
    note(commands, range(3))
    commands.store.files.put(segment_name(1), b"junk\n")
    with pytest.raises(OSError, match="no valid seal"):
        seal_events(commands, at_once=True)
    assert (commands.store.files.get(segment_name(1)), commands.store.redis.llen(UNSEALED)) == (b"junk\n", 3)


def test_a_redis_older_than_the_archive_rejoins_it(commands):
    note(commands, [0, 1])
    chain_events(commands.store, commands.clock())
    note(commands, [2])
    case = ask(commands)
    copy = {
        key: commands.store.redis.execute_command("DUMP", key, NEVER_DECODE=True)
        for key in commands.store.redis.scan_iter()
    }
    decide(commands, case)
    for number in (3, 4):
        note(commands, [number])
        seal_events(commands, at_once=True)
    commands.store.redis.flushall()
    for key, value in copy.items():
        commands.store.redis.restore(key, 0, value)
    note(commands, [5])
    assert not verify_store(commands.store, commands.setup.keyring).ok
    seal_events(commands)
    assert numbers(commands) == list(range(6))
    assert [event.type for event in recorded_events(commands.store, commands.setup.keyring)].count(
        "redis_rewound"
    ) == 1
    report = verify_store(commands.store, commands.setup.keyring)
    assert (report.requests, report.requests_absent) == (1, 0)


def test_old_segments_verify_after_the_old_key_is_gone(world):
    for number, secret in enumerate(([OLD], [NEW, OLD], [NEW])):
        commands = still_commands(world, secret_key=secret)
        note(commands, [number])
        seal_events(commands, at_once=True)
    assert numbers(commands) == [0, 1, 2]

    # Whoever took the old key cannot add to the record with it.
    note(commands, [3])
    seal_events(commands, at_once=True)
    entry, seal = commands.store.files.get(segment_name(4)).splitlines()
    forged = seal_line(Keyring([OLD]), 4, 4, json.loads(seal)["seal"]["hash"], 0)
    commands.store.files.put(segment_name(4), b"\n".join([entry, forged, b""]))
    assert [fault.entry for fault in verify_store(commands.store, commands.setup.keyring).faults] == [4]


def test_a_key_that_was_dropped_too_soon_can_be_named(world):
    note(old := still_commands(world, secret_key=OLD), [0])
    seal_events(old, at_once=True)
    key = public_keys(old.setup.keyring)
    commands = still_commands(world, secret_key=NEW)
    assert key[0] in verify_store(commands.store, commands.setup.keyring).faults[0].problem
    assert verify_store(commands.store, commands.setup.keyring, keys=key).ok
