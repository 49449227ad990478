import pytest

from tests.cli.running import handraise
from tests.routing.oncall.test_calendar import DAY, calendar


@pytest.fixture
def starter(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert handraise("init").code == 0
    return tmp_path / "handraise.yaml"


def test_init_writes_a_valid_config_and_overwrites_nothing(starter):
    env = starter.with_name(".env")
    assert handraise("check", "--json").json["ok"] and env.stat().st_mode & 0o077 == 0
    tokens = env.read_text()
    assert "exists already" in handraise("init").err
    assert handraise("init", "--config", "second.yaml").code == 0 and env.read_text() == tokens


def test_check_names_the_line_and_reads_calendar_files(starter):
    good = starter.read_text()
    starter.write_text(good.replace("to: [approvers]\n", "to: [aprovers]\n"))
    run = handraise("check")
    assert run.code == 1 and "handraise.yaml:45: " in run.err and "did you mean 'approvers'" in run.err
    starter.write_text(good + "schedules: {night: {ical: night.ics}}\n")
    starter.with_name("night.ics").write_bytes(calendar(f"{DAY}\nRRULE:FREQ=DAILY\nSUMMARY:mee"))
    assert "schedules.night: 'mee' is nobody" in handraise("check").err
    assert "handraise init" in handraise("check", "--config", "missing.yaml").err


def test_explain_says_which_rule_and_why(starter):
    tiers = [("search", 0), ("draft", 0), ("refund", 50), ("refund", 50.01)]
    rules = [
        handraise("explain", action, "--arg", f"amount={n}", "--json").json["rule"] for action, n in tiers
    ]
    assert rules == ["read-only", "reversible", "limited", "mandatory"]
    text = handraise("explain", "refund", "--arg", "amount=1200").out
    assert "Skipped the rule limited" in text and "approvers = me" in text
    assert "cannot judge" in handraise("explain", "refund", "--arg", 'amount="12"').err


def test_explain_at_a_time_shows_who_is_on_call_then(world):
    rotation = {"people": ["mei", "omar"], "start": "2026-01-05 09:00", "every": "1d"}
    steps = [{"to": ["risk"], "wait": "10m"}, {"to": ["night"]}]
    world.write(
        timezone="Asia/Shanghai",
        schedules={"night": {"rotation": rotation}},
        rules=[{"name": "r", "steps": steps}],
    )

    def explain(at):
        return handraise("explain", "refund", "--at", at, "--json", "--config", world.config_path)

    assert [explain(f"2026/1/6 {at}").json["steps"][1]["people"] for at in ("8:49", "8:51")] == [
        ["mei"],
        ["omar"],
    ]
    assert "write it like" in explain("1/6/2026").err


def test_list_show_and_decide(world, monkeypatch):
    world.start()
    monkeypatch.setenv("HANDRAISE_CONFIG", str(world.config_path))
    title = "[bold]Refund\x1b[2J?"
    request = world.submit(title=title, args={"order": "8812", "amount": 12000}, editable=["amount", "order"])
    assert [each["id"] for each in handraise("list", "--json").json["items"]] == [request["id"]]
    for run in (handraise("list"), handraise("show", request["id"])):
        assert "[bold]Refund" in run.out and "\x1b[2J" not in run.out
    assert "needs a person's token" in handraise("decide", request["id"], "approve").err
    assert handraise("list", "--token", "otto-token").out == "No open requests.\n"
    assert "cannot decide" in handraise("decide", request["id"], "approve", "--token", "otto-token").err
    monkeypatch.setenv("HANDRAISE_TOKEN", "mei-token")
    assert "whole number" in handraise("decide", request["id"], "approve", "--arg", "amount=1.5").err
    run = handraise("decide", request["id"], "approve", "--arg", "amount=15,000", "--arg", "order=8813")
    assert run.code == 0 and "approved by mei" in run.out
    assert world.read(request)["decision"]["args"] == {"order": "8813", "amount": 15000}


def test_a_store_that_is_away_or_too_new_is_a_message(world):
    world.write()
    world.redis.client().set("handraise:format", 99)
    assert "Upgrade Handraise" in handraise("list", "--config", world.config_path).err
    world.redis.kill()
    assert "Is `handraise serve` running" in handraise("list", "--config", world.config_path).err
