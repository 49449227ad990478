import csv
import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from handraise.cli.main import app
from tests.commands import approved, ask, decide, picture


@pytest.fixture
def audit(world, commands, monkeypatch):
    monkeypatch.chdir(world.folder)

    def run(*arguments, status=0):
        result = CliRunner().invoke(app, ["audit", *arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run


def test_an_auditor_verifies_an_export_with_only_the_public_key(world, commands, audit):
    approved(commands, screenshot=picture("red"))
    assert "segment 1" in audit("seal")
    live = json.loads(audit("verify", "--json"))
    assert (live["ok"], live["entries"], live["sealed"], live["requests"]) == (True, 6, 6, 1)
    (world.folder / "key.txt").write_text(audit("key"), encoding="utf-8-sig", newline="\r\n")
    assert live["head"] in audit("export", "record.jsonl", "--screenshots", "pictures")

    world.redis.kill()
    world.config_path.unlink()
    (commands.setup.data_dir / "secret.key").unlink()
    offline = ["verify", "record.jsonl", "--key", "key.txt", "--screenshots", "pictures"]
    assert "1 match" in audit(*offline, "--expect", live["head"])
    path = world.folder / "record.jsonl"
    path.write_text(path.read_text().replace('"status":"approved"', '"status":"rejected"'))
    assert "The first bad entry is 5." in audit(*offline, status=1)


def test_a_damaged_record_is_exported_with_a_warning(world, commands, audit):
    approved(commands)
    audit("seal")
    segment = next(commands.setup.data_dir.rglob("*.jsonl"))
    segment.write_text(segment.read_text().replace("Refund?", "Other?"))
    assert "The first bad entry is 1." in audit("export", "record.jsonl", status=1)
    assert "Other?" in (world.folder / "record.jsonl").read_text()


def test_csv_is_safe_in_a_spreadsheet(world, commands, audit):
    decide(commands, ask(commands, title='=HYPERLINK("x") 退款,\r\n=1'), "reject", feedback="@SUM(A1)")
    for name in ("=1+1", "+1", "-1", "@a", "\t=1", " =1", "＝1"):
        commands.record("refused", by=name, text="x " * 30_000)
    audit("export", "record.CSV")
    data = (world.folder / "record.CSV").read_bytes()
    rows = list(csv.DictReader(data.decode("utf-8-sig").splitlines()))
    assert data.startswith(b"\xef\xbb\xbf") and len(rows) == 11
    assert json.loads(rows[0]["detail"])["title"] == '=HYPERLINK("x") 退款,\r\n=1'
    assert (rows[3]["type"], rows[3]["by"], rows[3]["status"]) == ("decided", "mei", "rejected")
    assert all(row["by"].startswith("'") for row in rows[4:])
    cells = [cell for row in rows for cell in row.values()]
    assert not [cell for cell in cells if cell.strip().startswith(tuple("=+-@")) or len(cell) > 32_767]


def test_a_period_is_in_the_configs_time_zone(world, commands, audit):
    world.write(timezone="Asia/Shanghai")
    for hour in (15, 16, 39, 40):
        commands.clock = lambda hour=hour: 1767225600 + hour * 3600  # hours into 2026, UTC
        commands.record("noted", hour=hour)
    command = ["audit", "export", "--format", "csv", "--since", "2026-01-02", "--until", "2026/1/3"]
    printed = subprocess.check_output([sys.executable, "-m", "handraise", *command], encoding="utf-8-sig")
    assert [row["detail"] for row in csv.DictReader(printed.splitlines())] == ['{"hour":16}', '{"hour":39}']


def test_mistakes_name_their_fix(world, audit):
    key = audit("key").strip()
    audit("export", "record.csv")
    audit("export", "record.jsonl")
    for arguments, hint in [
        (["verify", "record.jsonl"], "audit key"),
        (["verify", "record.jsonl", "--key", key[:-2]], "64 digits"),
        (["verify", "record.csv", "--key", key], "JSON Lines"),
        (["verify", "--expect", "12"], "a colon"),
        (["export", "record.jsonl", "--since", "2026-01-01"], "--format csv"),
        (["export", "nowhere/record.jsonl"], "no folder"),
    ]:
        assert hint in audit(*arguments, status=2)
    assert "no entry or seal" in audit("verify", "handraise.yaml", "--key", key, status=1)
