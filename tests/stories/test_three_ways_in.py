"""The examples of the README and the security page: each asks, and goes ahead only after a yes."""

import json
import shlex
import subprocess

import pytest

from tests.agent_runtime.gateway.running import GATEWAY, Wire, environment
from tests.agents import in_background
from tests.cli.running import handraise
from tests.node import npm_program
from tests.test_docs import blocks


@pytest.fixture(autouse=True)
def service(world, monkeypatch):
    world.start(rules=[{"name": "all", "steps": [{"to": ["mei"]}]}])
    monkeypatch.setenv("HANDRAISE_URL", world.url)
    monkeypatch.setenv("HANDRAISE_TOKEN", "order-bot-token")


def words_after(start):
    pages = ["README.md", "README.zh-CN.md", "docs/reference/security.md"]
    (line,) = {next(each for each in blocks(page, "sh") if each.startswith(start)) for page in pages}
    return shlex.split(line.removeprefix(start))


def test_the_gate(world, capsys):
    names = {}
    running = in_background(exec, blocks("docs/reference/security.md", "python")[0], names)
    (request,) = world.open_requests()
    world.decide(request, args={"amount": 600})
    running.result(60)
    names["client"].close()
    assert capsys.readouterr().out == "Refunding 600 on order 8812\n"


def test_the_gateway(world, tmp_path):
    *options, _, _, package, folder = words_after("handraise gateway")
    assert package == "@modelcontextprotocol/server-filesystem"  # which npx would fetch
    command = [*GATEWAY, *options, *npm_program("mcp-server-filesystem"), folder]
    note = tmp_path / "note.txt"
    with Wire(command, environment(world), cwd=tmp_path) as wire:
        call = wire.start("write_file", {"path": str(note), "content": "hello"})
        (request,) = world.open_requests()
        assert not note.exists()
        world.decide(request)
        wire.reply(call)
    assert note.read_text() == "hello"


def test_the_hook(world, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    assert handraise("hook", *words_after("handraise hook")).code == 0
    (entry,) = json.loads((tmp_path / "claude/settings.json").read_text())["hooks"]["PreToolUse"]
    call = {
        "hook_event_name": "PreToolUse",
        "session_id": "s1",
        "cwd": str(tmp_path),
        "tool_name": "Bash",
        "tool_input": {"command": "make deploy"},
    }
    line = entry["hooks"][0]["command"]
    running = in_background(
        lambda: subprocess.check_output(line, shell=True, input=json.dumps(call).encode())
    )
    (request,) = world.open_requests()
    world.decide(request)
    assert json.loads(running.result(60))["hookSpecificOutput"]["permissionDecision"] == "allow"
