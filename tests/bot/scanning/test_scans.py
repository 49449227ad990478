"""A screenshot that the agent did not scan reaches no chat and no mail before the service has."""

import base64
import hashlib
import subprocess
import sys

import pytest
from msgspec.structs import replace

from handraise.bot.audit.export import export_lines
from handraise.bot.audit.lines import public_keys
from handraise.bot.audit.verify import verify_export, verify_store
from handraise.bot.config.model import Redaction
from handraise.bot.scanning import scanner
from handraise.model.case import Scan
from handraise.model.images import to_png
from handraise.model.request import Request
from handraise.store.blobs.files import Folder
from handraise.store.blobs.screenshots import Screenshots
from handraise.store.delivery import scans
from handraise.store.redis import keys
from handraise.util import exact_json
from tests.fakes.smtp import FakeSmtp
from tests.fakes.waiting import eventually
from tests.redaction.sheet import Sheet

PHONE, AMOUNT = "13812345678", "1,200.00"
SHEET = Sheet().write(20, 20, "Call ", PHONE).write(20, 70, "Refund ", AMOUNT)
SCREENSHOT = base64.b64encode(to_png(SHEET.image)).decode()


@pytest.fixture
def smtp(world, slack):
    with FakeSmtp() as fake:
        world.write(
            connectors=world.config["connectors"] | {"email": fake.settings()},
            rules=[{"name": "default", "steps": [{"to": ["mei"], "via": ["slack:C0FIN", "email"]}]}],
        )
        yield fake
        world.stop()


@pytest.fixture
def stalled(monkeypatch):
    """No scan starts until this list is emptied."""
    stall, oldest = [True], scans.oldest
    monkeypatch.setattr(scans, "oldest", lambda *arguments: [] if stall else oldest(*arguments))
    return stall


def test_the_card_goes_first_and_gains_the_covered_picture(world, slack, smtp, stalled, tmp_path):
    world.start(screenshot_retention="1d")
    request = world.submit(screenshot=SCREENSHOT, highlight=[[300, 60, 60, 30]])
    card = slack.expect_card("C0FIN", "while it is scanned")
    assert "Approve" in card.buttons and not card.has_picture and not slack.files and not smtp.mails
    world.stop()  # the scan is still owed after a restart
    stalled.clear()
    world.start()
    eventually(lambda: card.has_picture, timeout=90)
    assert "scanned" not in card.text
    shown = smtp.expect_card("mei@example.com").picture
    assert SHEET.hidden(shown, PHONE) and SHEET.untouched(shown, AMOUNT)
    digest = hashlib.sha256(shown).hexdigest()
    assert [each.detail for each in world.events(request, "scanned")] == [{"picture": digest, "covered": 1}]
    world.settle()
    assert [each.detail.get("picture") for each in world.events(request, "delivered")] == [None, digest]
    assert len(slack.files) == 1

    store, keyring = world.commands.store, world.commands.setup.keyring
    world.decide(request)
    assert verify_store(store, keyring).screenshots == 2
    copies, record = Screenshots(Folder(tmp_path / "copies")), tmp_path / "record.jsonl"
    with record.open("w") as out:
        export_lines(store, keyring, out, screenshots=copies)
    assert copies.get(digest) == shown and verify_export(record, public_keys(keyring), screenshots=copies).ok

    world.stop()
    case = world.case(request)
    store.redis.set(keys.case(case.id), exact_json.dumps(replace(case, scan=Scan(case.screenshot.marked))))
    assert "another scanned screenshot" in verify_store(store, keyring).faults[0].problem
    store.redis.set(keys.case(case.id), exact_json.dumps(case))
    next(world.commands.setup.data_dir.rglob(f"{digest}.png")).write_bytes(to_png(SHEET.image))
    assert "swapped" in verify_store(store, keyring).faults[0].problem
    world.advance(days=2)
    assert store.screenshots.unchecked(digest) is None and verify_store(store, keyring).ok


def test_mail_waits_only_a_little_and_nothing_holds_up_the_decision(world, slack, smtp, stalled):
    world.start()
    request = world.submit(screenshot=SCREENSHOT)
    world.submit(title="No picture")
    smtp.expect_card("mei@example.com", "No picture")
    assert len(smtp.mails) == 1
    world.advance(seconds=31)
    assert not smtp.expect_card("mei@example.com", "on the request's page").has_picture
    slack.expect_card("C0FIN", "8812").click("U_MEI", "Approve")
    eventually(lambda: world.read(request)["status"] == "approved")


def test_if_the_scan_fails_the_picture_stays_out(world, slack, smtp, monkeypatch):
    monkeypatch.setattr(scanner, "_LONGEST_SCAN", 0)
    world.start()
    request = world.submit(screenshot=SCREENSHOT)
    for card in (slack.expect_card("C0FIN", "was not scanned"), smtp.expect_card("mei@example.com")):
        assert "only on the request's page" in card.text and not card.has_picture
    assert "took more than" in world.events(request, "scan_failed")[0].detail["error"] and not slack.files
    assert world.call("GET", f"/v1/requests/{request['id']}/screenshot", "mei").status_code == 200


@pytest.mark.parametrize("by_agent", [True, False])
def test_the_agents_own_scan_or_a_rule_sends_it_as_it_is(world, slack, stalled, by_agent):
    world.start(rules=[world.config["rules"][0] | ({} if by_agent else {"require_scan": False})])
    world.submit(screenshot=SCREENSHOT, scanned=by_agent)
    card = slack.expect_card("C0FIN")
    assert card.has_picture and ("not scanned" in card.text) != by_agent
    assert not world.commands.store.redis.exists("handraise:scans")


def test_a_killed_scanner_starts_again_and_an_idle_one_leaves(monkeypatch):
    each, request = scanner.Scanner(), Request(action="refund", title="Refund?")
    each._running = scanner._start()
    each._running[0].kill()
    png, covered = each.scan(to_png(SHEET.image), request, Redaction(keep=["phones"], patterns=["Ref.nd"]))
    assert covered == 1 and SHEET.untouched(png, PHONE) and not SHEET.untouched(png, "Refund ")
    process = each._running[0]
    each.close_if_idle()
    assert process.poll() is None
    monkeypatch.setattr(scanner, "_IDLE_SECONDS", -1)
    each.close_if_idle()
    assert process.poll() is not None


def test_the_service_itself_loads_no_model_library():
    code = (
        "import sys, handraise.bot.scanning.worker, handraise.bot.delivery.workers;"
        "print(*{'cv2', 'numpy', 'onnxruntime', 'rapidocr'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""
