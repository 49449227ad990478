"""Each way to change the record is caught, in the live store and in an export, at the right entry."""

import json

import pytest
from msgspec.structs import replace

from handraise.bot.audit import chain_events, seal_events, verify_export, verify_store
from handraise.bot.audit.export import export_lines
from handraise.bot.audit.lines import Entry, link, parse, public_keys, seal_line, segment_name
from handraise.bot.audit.retention import archive_closed
from handraise.bot.config.keyring import Keyring
from handraise.store.audit.record import HEAD, UNSEALED, Head, read_head
from handraise.store.blobs.files import Folder
from handraise.store.blobs.screenshots import Screenshots
from handraise.store.redis import keys
from handraise.util import exact_json
from tests.commands import approved, picture

EACH = 5  # asked, routed, step_started, approval, decided
STRANGER = Keyring(["someone else"])


@pytest.fixture
def cases(commands):
    """Three segments of one request each, and a fourth request that is chained but not sealed."""
    made = []
    for colour in ("red", "green", "blue", "white"):
        seal_events(commands, at_once=True)
        made.append(
            approved(commands, args={"amount": 5}, screenshot=picture(colour), highlight=[(8, 8, 9, 9)])
        )
    report = verify_store(commands.store, commands.setup.keyring)
    assert report.ok, report.faults
    assert (report.entries, report.sealed, report.segments) == (4 * EACH, 3 * EACH, 3)
    assert (report.screenshots, report.requests) == (4, 4)
    return made


def exported(commands, path, **options):
    with path.open("w", encoding="utf-8") as out:
        export_lines(commands.store, commands.setup.keyring, out, **options)
    return path


def first_bad(report):
    assert not report.ok
    return report.faults[0].entry


def edit(line):
    assert b'"mei"' in line
    return line.replace(b'"mei"', b'"otto"')


def rehashed(lines):
    """What someone who knows the format, but not the key, would do."""
    done = lines[:1]
    for entry in map(parse, lines[1:]):
        before = parse(done[-1])
        done.append(link(before.seq + 1, before.hash, entry.event).line)
    return done


def resigned(lines):
    entries = rehashed([*lines[:3], edit(lines[3]), lines[4]])
    last = parse(entries[-1])
    return [*entries, seal_line(STRANGER, 2, last.seq, last.hash, 0)]


# Changes to segment 2, which holds entries 6 to 10 and then its seal.
CHANGES = {
    "edited": (lambda s: [*s[:3], edit(s[3]), *s[4:]], 9),
    "edited and rehashed": (lambda s: [*rehashed([*s[:3], edit(s[3]), s[4]]), s[5]], 6),
    "edited and signed by another key": (resigned, 6),
    "a second event in one line": (lambda s: [s[0], s[1][:-1] + b',"event":{"type":"x","at":1}}', *s[2:]], 7),
    "deleted": (lambda s: [*s[:2], *s[3:]], 8),
    "deleted and rehashed": (lambda s: [*rehashed([*s[:2], *s[3:5]]), s[5]], 10),
    "inserted": (lambda s: [*s[:2], rehashed([s[1], edit(s[3])])[1], *s[2:]], 8),
    "repeated": (lambda s: [*s[:2], *s[1:]], 7),
    "appended": (lambda s: [*s[:5], rehashed([s[4], s[3]])[1], s[5]], 11),
    "reordered": (lambda s: [s[0], s[2], s[1], *s[3:]], 7),
    "tail cut off": (lambda s: [*s[:3], s[5]], 9),
    "seal removed": (lambda s: s[:5], 6),
    "seal altered": (lambda s: [*s[:5], s[5].replace(b'"at":', b'"at":1')], 6),
    "garbage": (lambda s: [s[0], b"\xff\x00 not a line", *s[1:]], 7),
    "segment missing": (lambda s: [], 6),
}


def test_each_change_is_caught_at_its_entry(commands, cases, tmp_path):
    name, key = segment_name(2), public_keys(commands.setup.keyring)
    original, honest = commands.store.files.get(name), exported(commands, tmp_path / "honest").read_bytes()
    for what, (change, entry) in CHANGES.items():
        changed = b"".join(line + b"\n" for line in change(original.splitlines()))
        commands.store.files.put(name, changed) if changed else commands.store.files.delete(name)
        (tmp_path / "changed").write_bytes(honest.replace(original, changed))
        assert first_bad(verify_store(commands.store, commands.setup.keyring)) == entry, what
        assert first_bad(verify_export(tmp_path / "changed", key)) == entry, what
        # Exporting a damaged store does not launder it.
        assert first_bad(verify_export(exported(commands, tmp_path / "again"), key)) == entry, what


def test_an_export_cut_off_anywhere_is_caught(commands, cases, tmp_path):
    path, key = exported(commands, tmp_path / "record.jsonl"), public_keys(commands.setup.keyring)
    lines = path.read_bytes().splitlines(keepends=True)
    assert verify_export(path, key).ok
    for kept in range(len(lines)):
        entries = sum(isinstance(parse(line.strip()), Entry) for line in lines[:kept])
        path.write_bytes(b"".join(lines[:kept]))
        assert first_bad(verify_export(path, key)) == entries + 1
        if kept < len(lines) - 1:
            path.write_bytes(b"".join([*lines[:kept], lines[-1]]))
            assert not verify_export(path, key).ok


def test_an_export_needs_the_right_key_but_not_the_same_line_endings(commands, cases, tmp_path):
    path = exported(commands, tmp_path / "record.jsonl")
    assert first_bad(verify_export(path, public_keys(STRANGER))) == 1
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert verify_export(path, public_keys(commands.setup.keyring)).ok


def test_the_last_segment_and_all_after_it_cannot_be_dropped(commands, cases):
    commands.store.files.delete(segment_name(3))
    commands.store.redis.delete(UNSEALED)
    assert first_bad(verify_store(commands.store, commands.setup.keyring)) == 2 * EACH + 1


def test_rolling_back_both_stores_shows_only_against_a_noted_head(commands, cases):
    noted = verify_store(commands.store, commands.setup.keyring).head
    later = approved(commands)
    assert verify_store(commands.store, commands.setup.keyring, expect=noted).ok
    commands.store.redis.delete(*(keys.case(each.id) for each in [*cases[2:], later]))
    seal = parse(commands.store.files.get(segment_name(2)).splitlines()[-1]).seal
    commands.store.files.delete(segment_name(3))
    commands.store.redis.delete(UNSEALED)
    commands.store.redis.set(HEAD, exact_json.dumps(Head(seq=seal.seq, hash=seal.hash, segment=2)))
    assert verify_store(commands.store, commands.setup.keyring).ok
    assert first_bad(verify_store(commands.store, commands.setup.keyring, expect=noted)) == 4 * EACH


def test_an_emptied_redis_is_not_an_empty_record(commands, cases):
    commands.store.redis.flushall()
    assert "archive goes on" in verify_store(commands.store, commands.setup.keyring).faults[0].problem


def test_an_edit_in_redis_is_caught_and_survives_sealing_as_evidence(commands, cases):
    commands.store.redis.lset(UNSEALED, 3, edit(commands.store.redis.lindex(UNSEALED, 3).encode()))
    assert first_bad(verify_store(commands.store, commands.setup.keyring)) == 3 * EACH + 4
    seal_events(commands, at_once=True)
    assert read_head(commands.store).segment == 4
    assert first_bad(verify_store(commands.store, commands.setup.keyring)) == 3 * EACH + 4


def test_junk_in_the_stream_is_named_and_holds_nothing_up(commands, cases):
    commands.store.redis.xadd(keys.EVENTS, {"other": "field"})
    approved(commands)
    chain_events(commands.store, commands.clock())
    report = verify_store(commands.store, commands.setup.keyring)
    assert [fault.entry for fault in report.faults] == [4 * EACH + 1]
    assert report.entries == 5 * EACH + 1


def png_path(root, digest):
    return next(root.rglob(f"{digest}.png"))


@pytest.mark.parametrize("swap", [True, False])
def test_a_swapped_or_deleted_screenshot_is_caught(commands, cases, tmp_path, swap):
    copies, key = Screenshots(Folder(tmp_path / "copies")), public_keys(commands.setup.keyring)
    path = exported(commands, tmp_path / "record.jsonl", screenshots=copies)
    assert verify_export(path, key, screenshots=copies).screenshots == 4
    for root in (commands.setup.data_dir, tmp_path / "copies"):
        victim, other = (png_path(root, case.screenshot.marked) for case in cases[1:3])
        victim.write_bytes(other.read_bytes()) if swap else victim.unlink()
    assert first_bad(verify_store(commands.store, commands.setup.keyring)) == EACH + 1
    assert first_bad(verify_export(path, key, screenshots=copies)) == EACH + 1
    assert commands.store.screenshots.get(cases[1].screenshot.marked) is None


def test_a_swapped_unmarked_screenshot_is_caught(commands, cases):
    png_path(commands.setup.data_dir, cases[0].screenshot.digest).write_bytes(b"another")
    assert first_bad(verify_store(commands.store, commands.setup.keyring)) == EACH


def test_a_stored_request_must_agree_with_the_record(world, commands, cases):
    swapped = replace(cases[2], screenshot=cases[0].screenshot)
    commands.store.redis.set(keys.case(swapped.id), exact_json.dumps(swapped))
    world.clock.offset += 31 * 86400
    archive_closed(commands.store, commands.setup, commands.clock())
    path = next(commands.setup.data_dir.rglob(f"{cases[0].id}.json"))
    archived = json.loads(path.read_text())
    archived["case"]["args"]["amount"] = 5000
    path.write_text(json.dumps(archived))
    first, second = verify_store(commands.store, commands.setup.keyring).faults
    assert (first.entry, second.entry) == (EACH, 3 * EACH)
    assert first.problem.endswith("arguments") and second.problem.endswith("screenshot")
