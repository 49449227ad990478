import json
import subprocess
from types import SimpleNamespace

import pytest

from handraise.agent_runtime.hooks import jsonc
from tests.cli.running import handraise

THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "lint // all"}]}
ORIGINALS = [
    '{\n  "theme": "深色"\n}\n',
    '// Mine.\r\n{\r\n\t"a": 1.10, /* "hooks": {} */\r\n\t"b": [] // last\r\n}',
    json.dumps({"a": 1, "hooks": {"Stop": [THEIRS], "PreToolUse": [THEIRS]}, "z": {"hooks": 1}}, indent=4),
]


@pytest.fixture
def settings(world, tmp_path, monkeypatch):
    world.start()
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "my claude"))
    monkeypatch.setenv("HANDRAISE_URL", world.url)
    monkeypatch.setenv("HANDRAISE_TOKEN", "order-bot-token")
    (tmp_path / "my claude").mkdir()
    (tmp_path / "my claude/settings.json").symlink_to(tmp_path / "dotfile.json")
    return tmp_path / "dotfile.json"


def test_installing_twice_and_uninstalling_leaves_the_settings_as_they_were(settings):
    token = settings.parent / "my claude/handraise.json"
    for original in ORIGINALS:
        settings.write_bytes(original.encode())
        assert handraise("hook", "install", "claude").code == 0
        assert handraise("hook", "install", "Claude", "--timeout", "3600").code == 0
        *others, ours = jsonc.loads(settings.read_text())["hooks"]["PreToolUse"]
        assert others == ([THEIRS] if "Stop" in original else [])
        assert (ours["hooks"][0]["timeout"], ours["hooks"][0]["onFailure"]) == (3630, "block")
        assert "order-bot-token" not in settings.read_text()
        assert token.stat().st_mode & 0o077 == 0
        assert handraise("hook", "uninstall", "claude").code == 0
        assert (settings.read_bytes().decode(), token.exists()) == (original, False)


def test_nothing_is_installed_with_a_wrong_token_or_into_a_broken_file(settings):
    for text, options, named in [
        ("{}", ["--token", "wrong"], "token"),
        ('{"a": }', [], "line 1"),
        ("[]", [], "Mend it"),
    ]:
        settings.write_text(text)
        run = handraise("hook", "install", "claude", *options)
        assert (run.code > 0, named in run.err, settings.read_text()) == (True, True, text)


@pytest.mark.parametrize(
    "text",
    [
        '{"hooks": 1}',
        '{"hooks":1,"a":2}',
        '{"hooks":0,"a":2,"hooks":1}',
        '{"a":2, // why\n "hooks": 1\n}',
        '{ // c\n"hooks": 1 // d\n,"a":2}',
    ],
)
def test_a_member_is_removed_wherever_it_stands(text):
    assert jsonc.loads(jsonc.with_member(text, "hooks", None)) == ({"a": 2} if '"a"' in text else {})


def test_each_project_keeps_its_own_token_and_managed_settings_read_each_users(
    world, settings, tmp_path, monkeypatch
):
    def line_in(path):
        return jsonc.loads(path.read_text())["hooks"]["BeforeTool"][0]["hooks"][0]["command"]

    def agent_of(path):
        call = {
            "hook_event_name": "BeforeTool",
            "session_id": "s",
            "cwd": "/",
            "tool_name": "t",
            "tool_input": {},
        }
        subprocess.run(line_in(path), shell=True, input=json.dumps(call), text=True, capture_output=True)
        return world.call("GET", "/v1/requests", "ada").json()["items"][0]["agent"]

    world.configure(rules=[{"name": "all", "autonomy": "allow"}])
    first, second, managed = (tmp_path / each / "settings.json" for each in ("first", "second", "etc"))
    monkeypatch.setenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH", str(managed))
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path / "admin"))
    for path, token in ((first, "order-bot-token"), (second, "other-bot-token"), (managed, "")):
        assert handraise("hook", "install", "gemini", "--settings", path, "--token", token).code == 0
    assert [agent_of(each) for each in (first, second)] == ["order-bot", "other-bot"]
    assert "admin" not in line_in(managed)
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path / "user"))
    assert handraise("hook", "install", "gemini").code == 0
    assert agent_of(managed) == "order-bot" and not (tmp_path / "user/.gemini/settings.json").exists()


def test_windows_is_refused(settings, monkeypatch):
    monkeypatch.setattr("handraise.cli.agent.hook.sys", SimpleNamespace(platform="win32"))
    run = handraise("hook", "install", "claude")
    assert run.code == 2 and "WSL" in run.err and not settings.exists()


@pytest.mark.parametrize("client", ["copilot", "opencode"])
def test_a_file_of_the_hooks_own_goes_with_it(settings, tmp_path, monkeypatch, client):
    for name in ("COPILOT_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(home := tmp_path / "home"))
    assert handraise("hook", "install", client, "--relay").code == 0
    assert len(list(home.rglob("handraise.js*"))) == 2
    assert handraise("hook", "uninstall", client).code == 0
    assert list(home.rglob("handraise.js*")) == []


def test_opencodes_lock_comes_last_and_leaves_its_settings_as_they_were(settings, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (path := tmp_path / "opencode/opencode.jsonc").parent.mkdir()
    for original in [
        *ORIGINALS[:2],
        '{\n  "permission": {\n    "*": "ask", // mine\n    "bash": {"a,}": "allow",},\n  },\n}\n',
        '{\n  "permission": "ask"\n}',
    ]:
        path.write_bytes(original.encode())
        for _ in range(2):
            assert handraise("hook", "install", "opencode").code == 0
        *theirs, ours = jsonc.loads(path.read_text(), trailing_commas=True)["permission"].items()
        assert (ours, theirs[:1]) == (("***", "deny"), [("*", "ask")] * ("ask" in original))
        (path.parent / "plugins/handraise.js").unlink()
        assert handraise("hook", "uninstall", "opencode").code == 0
        assert path.read_bytes().decode() == original.replace('n": "ask"', 'n": {\n    "*": "ask"\n  }')
    path.write_text("[]")
    assert "Mend it" in handraise("hook", "install", "opencode").err
    assert not (path.parent / "plugins/handraise.js").exists()
