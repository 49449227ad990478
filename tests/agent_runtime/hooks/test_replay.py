"""`handraise hook replay`."""

import json

from ruamel.yaml import YAML

from tests.agent_runtime.hooks.conftest import starter_rules
from tests.cli.running import handraise


def test_it_counts_each_call_once_takes_grants_and_runs_nothing(tmp_path):
    def line(session, hour, command):
        part = {"type": "tool_use", "id": f"{hour} {command}", "name": "Bash", "input": {"command": command}}
        about = {"sessionId": session, "cwd": "/home/mei/shop", "timestamp": f"2026-03-01T{hour:02}:00:00Z"}
        return json.dumps({"type": "assistant", "message": {"content": [part]}, **about})

    calls = [
        (1, "ls"),
        (1, f"touch {tmp_path}/ran"),
        (2, "make"),
        (3, "git push"),
        (4, "git push"),
        (12, "make"),
    ]
    lines = [*(line("a", *each) for each in calls), line("b", 2, "make"), "[1]", '{"torn']
    (tmp_path / "one.jsonl").write_text("\n".join(lines))
    (tmp_path / "copy.jsonl").write_text("\ufeff" + "\r\n".join(lines[:3]))
    config = {
        "people": {"mei": {}},
        "roles": {"admin": ["mei"], "approvers": ["mei"]},
        "rules": starter_rules(),
    }
    YAML().dump(config, path := tmp_path / "handraise.yaml")

    report = handraise("hook", "replay", tmp_path, "-c", path, "--json").json
    assert (report["sessions"], report["calls"], report["questions"], report["without_grants"]) == (
        2,
        7,
        5,
        6,
    )
    assert [(each["effects"], each["count"]) for each in report["causes"]] == [
        ("local work", 3),
        ("network, publish", 2),
    ]
    assert "71.4 in 100 calls" in handraise("hook", "replay", tmp_path, "-c", path).out
    assert not (tmp_path / "ran").exists()
    assert "no tool call" in handraise("hook", "replay", path, "-c", path).err
    (other := tmp_path / "other.db").write_text("Not a database, and long enough to tell.")
    assert "OpenCode's sessions" in handraise("hook", "replay", other, "-c", path).err
