"""The starter policy, beside the real clients."""

import json
import os
import pty
import signal
import sys
import termios

import pytest

from handraise.agent_runtime.hooks.transcripts import read_transcripts, requests_of
from tests.agent_runtime.gateway.running import GATEWAY
from tests.agent_runtime.hooks.clients import CLIENTS, Claude, Codex, Gemini, OpenCode, next_request
from tests.agent_runtime.hooks.models import Model
from tests.agents import in_background
from tests.fakes.waiting import eventually
from tests.node import npm_program

pytestmark = pytest.mark.usefixtures("only_loopback")


@CLIENTS
def test_one_policy_lets_it_read_and_asks_for_the_rest(policed, project, start, tmp_path, client):
    with Model(client.calls(project)) as model:
        process = start(client, model)
        edit = next_request(policed, process)
        assert "three" in model.heard
        assert (edit["request"]["action"], edit["args"]["path"]) == ("file.write", f"{project}/notes.txt")
        assert " one\n-two\n+2" in edit["args"]["diff"]
        policed.decide(edit, feedback="Keep the digits")

        refused = next_request(policed, process)
        assert (refused["args"]["command"], refused["args"]["cwd"]) == ("touch refused", str(project))
        assert refused["request"]["task"] == edit["request"]["task"]
        policed.decide(refused, verdict="reject", feedback="Not today")
        policed.decide(next_request(policed, process))
        assert process.wait(120) == 0
    assert "Keep the digits" in model.heard
    assert "Rejected by mei" in model.heard and "Not today" in model.heard
    assert (project / "notes.txt").read_text() == "one\n2\nthree\n"
    assert ((project / "approved").exists(), (project / "refused").exists()) == (True, False)
    past = [each for call in read_transcripts([tmp_path / "home"]) for each in requests_of(call)]
    assert [each.signals["effects"][-1] for each in past] == ["read", "write", "write", "write"]


@CLIENTS
def test_a_hook_that_cannot_start_stops_the_call(project, start, tmp_path, client):
    def remove_python():
        for path in (tmp_path / "home").glob(".*/**/*.js*"):
            path.write_text(path.read_text().replace(sys.executable, f"{tmp_path}/gone"))

    with Model(client.calls(project)[-1:]) as model:
        assert start(client, model, remove_python).wait(120) == 0
    assert ("Denied by" if client.name == "copilot" else "nobody has approved this") in model.heard
    assert not (project / "approved").exists()


def test_opencode_has_no_tools_while_its_plugin_is_broken(project, start, tmp_path):
    def break_plugin():
        (tmp_path / "home/.config/opencode/plugins/handraise.js").write_text("export const = ;")

    with Model(OpenCode().calls(project)[-1:]) as model:
        assert start(OpenCode(), model, break_plugin).wait(120) == 0
    assert model.made == 0 and not (project / "approved").exists()


def test_codex_reading_in_another_folder_is_asked(policed, start, tmp_path):
    (other := tmp_path / "other").mkdir()
    with Model([Codex().script("exec_command", {"cmd": "ls", "workdir": str(other)})]) as model:
        assert next_request(policed, start(Codex(), model))["args"] == {"command": "ls", "cwd": str(other)}


@CLIENTS
def test_interrupting_the_client_withdraws_its_request(policed, project, start, client):
    with Model(client.calls(project)[-1:]) as model:
        request = next_request(policed, process := start(client, model))
        os.killpg(process.pid, signal.SIGINT)
        eventually(lambda: policed.read(request)["status"] == "cancelled")


def test_escape_in_gemini_withdraws_its_request(policed, project, start):
    keyboard, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (40, 120))
    in_background(lambda: [*iter(lambda: os.read(keyboard, 65536), b"")])
    with Model(Gemini().calls(project)[-1:]) as model:
        request = next_request(policed, process := start(Gemini(), model, terminal=terminal))
        os.write(keyboard, b"\x1b")
        eventually(lambda: policed.read(request)["status"] == "cancelled")
        assert process.poll() is None
    os.close(terminal)


def test_claude_hears_of_an_edit_through_the_gateway(policed, project, start, tmp_path):
    def add_gateway():
        command = [*GATEWAY, "shop", "--", *npm_program("mcp-server-filesystem"), str(project)]
        variables = {"HANDRAISE_URL": policed.url, "HANDRAISE_TOKEN": "order-bot-token"}
        server = {"command": command[0], "args": command[1:], "env": variables, "alwaysLoad": True}
        (tmp_path / "home/.claude.json").write_text(json.dumps({"mcpServers": {"shop": server}}))
        (tmp_path / "home/.claude/settings.json").unlink()

    policed.configure(rules=[{"name": "all", "steps": [{"to": ["mei"]}]}])
    with Model([("mcp__shop__write_file", {"path": f"{project}/refund", "content": "500"})]) as model:
        process = start(Claude(), model, add_gateway)
        policed.decide(next_request(policed, process), args={"content": "50"})
        assert process.wait(120) == 0
    assert (project / "refund").read_text() == "50" and "Approved by mei, with edits" in model.heard
