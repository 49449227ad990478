import json
import sys
import tomllib

import pytest
from click.testing import CliRunner

from handraise.cli.agent import mcp_settings
from handraise.cli.main import app
from tests.agent_runtime.gateway.running import ECHO, Wire, entry, received

SETTINGS = """// mine
{
  "theme": "dark",
  "mcpServers": {
    // for reports
    "my files": {"command": "npx", "args": ["-y", "@modelcontextprotocol/server-filesystem", "${DIR}"]},
    "crm": {
      "type": "http", // hosted
      "url": "https://crm.example.com/mcp",
      "headers": {"Authorization": "Bearer ${input:crm-key}", "X-Key": "literal-4f9a8b"},
      "timeout": 5,
    },
  },
  "projects": {"/srv": {"mcpServers": {"git": {"command": "mcp-git", "env": {"A": "b,]",},},}}}
}
"""
CODEX = """# mine
model = "a"

[mcp_servers.git]
command = "mcp-git" # local

[mcp_servers.crm]
url = "https://crm.example.com/mcp"
bearer_token_env_var = "CRM_TOKEN"

[mcp_servers.crm.http_headers]
X-Key = "literal-4f9a8b"
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in ("HOME", "XDG_STATE_HOME", "CODEX_HOME"):
        monkeypatch.setenv(name, str(tmp_path))


def run(*words, url="http://127.0.0.1:1"):
    variables = {"HANDRAISE_TOKEN": "order-bot-token", "HANDRAISE_URL": url}
    return CliRunner().invoke(app, ["gateway", *map(str, words)], env=variables, catch_exceptions=False)


@pytest.mark.parametrize(("name", "text"), [("settings.json", SETTINGS), ("config.toml", CODEX)])
@pytest.mark.parametrize("is_edited", [False, True])
def test_unwrap_undoes_wrap(tmp_path, name, text, is_edited):
    (path := tmp_path / name).write_text(text)
    client, before = "codex" if name == "config.toml" else path, mcp_settings.read(path)
    assert "mcp.crm.TOOL" in run("wrap", client).output and "already" in run("wrap", client).output
    wrapped = path.read_text()
    assert "mine" in wrapped and "order-bot-token" not in wrapped and "literal" not in wrapped
    assert {each.stat().st_mode & 0o777 for each in (tmp_path / "handraise").rglob("*.json")} == {0o600}
    if name == "config.toml":
        assert tomllib.loads(wrapped)["mcp_servers"]["crm"]["env_vars"] == ["CRM_TOKEN"]
    else:
        files, crm = mcp_settings.read(path)["mcpServers"].values()
        assert files["args"][4] == "my_files" and files["args"][-7:-3] == [
            "--preview",
            "filesystem",
            "--",
            "npx",
        ]
        assert (crm["type"], crm["env"], crm["timeout"]) == (
            "stdio",
            {"input_crm_key": "${input:crm-key}", "XDG_STATE_HOME": str(tmp_path)},
            5,
        )
        assert "// for reports" in wrapped and wrapped.count(sys.executable) == 3
    path.write_text(wrapped + "\n" * is_edited)
    assert "crm" in run("unwrap", client).output
    assert mcp_settings.read(path) == before and (is_edited or path.read_text() == text)
    assert not list((tmp_path / "handraise").rglob("*.json"))


def test_a_wrapped_entry_runs_under_the_rules_and_one_that_cannot_be_wrapped_is_named(world, tmp_path):
    world.start()
    entries = {"echo": entry(ECHO), "odd": {"url": "https://example.com/mcp", "headersHelper": "get-key"}}
    (path := tmp_path / ".mcp.json").write_text(json.dumps({"mcpServers": entries}))
    done = run("wrap", path, url=world.url)
    assert done.exit_code == 1 and "odd is NOT behind the gateway" in done.output
    wrapped = json.loads(path.read_text())["mcpServers"]["echo"]
    with Wire([wrapped["command"], *wrapped["args"]], {}) as wire:
        call = wire.start("echo", {"a": 1})
        world.decide(world.open_requests()[0])
        assert received(wire.reply(call)) == {"a": 1}


def test_handraises_own_server_is_not_wrapped(tmp_path):
    own = {"command": "handraise", "args": ["mcp"], "env": {"HANDRAISE_TOKEN": "a"}}
    (path := tmp_path / ".mcp.json").write_text(json.dumps({"mcpServers": {"ask": own, "echo": entry(ECHO)}}))
    assert run("wrap", path).exit_code == 0
    ask, echo = mcp_settings.read(path)["mcpServers"].values()
    assert ask == own and mcp_settings.is_wrapped(echo)


def test_login_takes_its_options_in_any_order(tmp_path):
    (path := tmp_path / "servers.json").write_text(json.dumps({"mcpServers": {"echo": entry(ECHO)}}))
    for words in (["--config", path, "--no-browser"], ["--no-browser", "--config", path]):
        assert "echo is a command" in run("login", "echo", *words).output
