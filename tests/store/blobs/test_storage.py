"""The folder and a real S3 store behave alike, and two hosts can share the second."""

import time

import pytest

from handraise.bot.audit import seal_events, verify_store
from handraise.bot.audit.retention import archive_closed, expire_screenshots
from handraise.bot.commands.handler import Commands
from handraise.store.blobs import open_files
from handraise.store.blobs.files import StorageSettings
from handraise.store.requests.lookup import all_cases, find_case
from tests.commands import approved, picture, still_commands
from tests.redis_server import free_port
from tests.servers import SeaweedFS

SECRET = "shared-secret-key-" * 2


@pytest.fixture(scope="module")
def seaweed(tmp_path_factory):
    server = SeaweedFS(tmp_path_factory.mktemp("seaweed"))
    try:
        server.wait()
        yield server
    finally:
        server.close()


@pytest.mark.parametrize("kind", ["folder", "bucket"])
def test_files(kind, seaweed, tmp_path):
    files = open_files(
        StorageSettings(**seaweed.settings, prefix="/plain/") if kind == "bucket" else None, tmp_path
    )
    assert (files.get("a/none"), files.modified("a/none"), list(files.under("a"))) == (None, None, [])
    names = ["a/1/x", "a/1/y", "a/2/x", "a/3/4/x"]
    for name in [*reversed(names), "ab/other"]:
        files.put(name, b"old")
    files.put("a/1/x", b"\0new")
    assert files.get("a/1/x") == b"\0new"
    assert files.modified("a/1/x") == pytest.approx(time.time(), abs=120)
    assert [each.name for each in files.under("a")] == names
    for number, name in enumerate(names, 1):
        assert [each.name for each in files.under("a", name)] == names[number:]
    assert [each.name for each in files.under("a", "a/15/absent")] == names[2:]
    files.delete("a/2/x")
    files.delete("a/2/x")
    assert files.get("a/2/x") is None


def test_a_wrong_setting_is_an_error_not_an_absent_file(seaweed, tmp_path):
    for wrong in ({"secret_key": "wrong-secret"}, {"bucket": "no-such-bucket"}):
        files = open_files(StorageSettings(**seaweed.settings | wrong), tmp_path)
        with pytest.raises(OSError, match="Check `storage:`") as caught:
            files.get("ready")
        assert "-secret" not in str(caught.value)


def test_two_hosts_share_screenshots_the_archive_and_the_record(world, seaweed):
    shared = {
        "storage": seaweed.settings | {"prefix": "two"},
        "secret_key": SECRET,
        "screenshot_retention": "40d",
    }
    first = still_commands(world, data_dir="first", **shared)
    (world.folder / "second.yaml").write_text(world.config_path.read_text().replace("first", "second"))
    second = Commands.open(world.folder / "second.yaml", clock=world.clock)
    case = approved(first, screenshot=picture("red"))
    assert second.store.screenshots.get(case.screenshot.marked).startswith(b"\x89PNG")
    world.clock.offset += 31 * 86400
    archive_closed(second.store, second.setup, second.clock())
    seal_events(second, at_once=True)
    assert [find_case(first.store, case.id)] == list(all_cases(first.store)) == [case]
    report = verify_store(first.store, first.setup.keyring)
    assert (report.faults, report.segments, report.screenshots, report.requests) == ([], 1, 1, 1)
    world.clock.offset += 10 * 86400
    expire_screenshots(first)
    report = verify_store(second.store, second.setup.keyring)
    assert (report.faults, report.screenshots_expired) == ([], 1)
    assert not (world.folder / "first").exists() and not (world.folder / "second").exists()


def test_a_bucket_that_is_down_refuses_only_what_needs_it(world, seaweed):
    world.start(
        storage=seaweed.settings | {"endpoint_url": f"http://127.0.0.1:{free_port()}"}, secret_key=SECRET
    )
    body = {"action": "refund", "title": "Refund?", "screenshot": picture("red")}
    refused = world.call("POST", "/v1/requests", body=body)
    assert (refused.status_code, "file store" in refused.json()["detail"]) == (503, True)
    assert world.decide(world.submit()).status_code == 200
