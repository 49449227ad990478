"""The coding agents from npm, each with a fresh home, a dummy key and a scripted model."""

import ctypes
import fcntl
import json
import os
import signal
import socket
import struct
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.fakes.waiting import eventually
from tests.node import PACKAGES, TOOLS, node, npm_program

CLONE_NEWNET, SIOCSIFFLAGS, IFF_UP = 0x40000000, 0x8914, 1


@pytest.fixture
def only_loopback():
    """Where it is allowed, this thread and all that it starts get a network namespace of their own."""
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as earlier:
        if is_apart := libc.unshare(CLONE_NEWNET) == 0:
            with socket.socket() as control:
                fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        yield
        assert not is_apart or libc.setns(earlier.fileno(), CLONE_NEWNET) == 0


class Claude:
    name = "claude"

    def calls(self, project):
        return [
            ("Read", {"file_path": f"{project}/notes.txt"}),
            ("Edit", {"file_path": f"{project}/notes.txt", "old_string": "two", "new_string": "2"}),
            ("Bash", {"command": "touch refused"}),
            ("Bash", {"command": "touch approved"}),
        ]

    def interactive(self, command):
        return [*command[:2], "--permission-mode", "default", "Go."]

    def prepare(self, home, url):
        command = [node(), PACKAGES / "@anthropic-ai/claude-code/cli-wrapper.cjs", "-p", "Go."]
        quiet = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER")
        variables = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy", **dict.fromkeys(quiet, "1")}
        return [*command, "--allowedTools", "Bash,Edit,Write,NotebookEdit,mcp__shop"], variables


class Codex:
    name = "codex"
    sandbox = ("--sandbox", "danger-full-access")

    def calls(self, project):
        patch = "*** Begin Patch\n*** Update File: notes.txt\n@@\n one\n-two\n+2\n*** End Patch"
        return [
            self.script("exec_command", {"cmd": "cat notes.txt"}),
            self.script("apply_patch", patch),
            self.script("exec_command", {"cmd": "touch refused"}),
            self.script("exec_command", {"cmd": "touch approved"}),
        ]

    def script(self, tool, argument):
        """Its current models call their tools from JavaScript."""
        return "exec", f"text(await tools.{tool}({json.dumps(argument)}))"

    def prepare(self, home, url):
        (home / ".codex").mkdir()
        (home / ".codex/config.toml").write_text(f"""
            model_provider = "scripted"
            model = "gpt-6.1-sol"
            check_for_update_on_startup = false
            analytics.enabled = false
            feedback.enabled = false
            features.plugins = false
            model_providers.scripted = {{name = "scripted", base_url = "{url}/v1", env_key = "DUMMY_KEY"}}
        """)
        options = [
            "--skip-git-repo-check",
            *self.sandbox,
            "--dangerously-bypass-hook-trust",
        ]
        return [*npm_program("codex"), "exec", *options, "Go."], {"DUMMY_KEY": "dummy"}


class Gemini:
    name = "gemini"

    def calls(self, project):
        edit = {"file_path": "notes.txt", "old_string": "two", "new_string": "2", "instruction": "A digit."}
        return [
            ("read_file", {"file_path": "notes.txt"}),
            ("replace", edit),
            ("run_shell_command", {"command": "touch refused"}),
            ("run_shell_command", {"command": "touch approved"}),
        ]

    def interactive(self, command):
        return ["-i" if each == "-p" else each for each in command]

    def prepare(self, home, url):
        (home / ".gemini").mkdir()
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
        }
        (home / ".gemini/settings.json").write_text(f"// Mine.\n{json.dumps(settings)}")
        variables = {
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_API_KEY": "dummy",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }
        command = [
            *npm_program("gemini"),
            "--model",
            "gemini-2.5-flash",
            "--approval-mode",
            "yolo",
            "-p",
            "Go.",
        ]
        return command, variables | {"GEMINI_CLI_NO_RELAUNCH": "true"}


class Copilot:
    name = "copilot"

    def calls(self, project):
        return [
            ("view", {"path": f"{project}/notes.txt"}),
            ("edit", {"path": f"{project}/notes.txt", "old_str": "two", "new_str": "2"}),
            ("bash", {"command": "touch refused", "description": "Touch"}),
            ("bash", {"command": "touch approved", "description": "Touch"}),
        ]

    def prepare(self, home, url):
        variables = {"COPILOT_PROVIDER_BASE_URL": f"{url}/v1", "COPILOT_MODEL": "scripted"}
        variables |= {"COPILOT_OFFLINE": "true", "COPILOT_AUTO_UPDATE": "false"}
        variables["XDG_CACHE_HOME"] = str(TOOLS / "cache")  # It unpacks itself there.
        return [*npm_program("copilot", 22), "--allow-all", "-p", "Go."], variables


class Qwen:
    name = "qwen"

    def calls(self, project):
        return [
            ("read_file", {"file_path": f"{project}/notes.txt"}),
            ("edit", {"file_path": f"{project}/notes.txt", "old_string": "two", "new_string": "2"}),
            ("run_shell_command", {"command": "touch refused", "is_background": False}),
            ("run_shell_command", {"command": "touch approved", "is_background": False}),
        ]

    def interactive(self, command):
        return [*command[:2], "--approval-mode", "default", "-i", "Go."]

    def prepare(self, home, url):
        (home / ".qwen").mkdir()
        settings = {
            "security": {"auth": {"selectedType": "openai"}},
            "general": {"enableAutoUpdate": False},
            "privacy": {"usageStatisticsEnabled": False},
            "memory": {"enableManagedAutoMemory": False},
        }
        (home / ".qwen/settings.json").write_text(json.dumps(settings))
        variables = {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_MODEL": "scripted", "OPENAI_API_KEY": "dummy"}
        return [*npm_program("qwen", 22), "--approval-mode", "yolo", "-p", "Go."], variables


class OpenCode:
    name = "opencode"
    permission = "allow"

    def calls(self, project):
        return [
            ("read", {"filePath": f"{project}/notes.txt"}),
            ("edit", {"filePath": f"{project}/notes.txt", "oldString": "two", "newString": "2"}),
            ("bash", {"command": "touch refused", "description": "Touch"}),
            ("bash", {"command": "touch approved", "description": "Touch"}),
        ]

    def interactive(self, command):
        return [command[0], "--prompt", "Go."]

    def prepare(self, home, url):
        node()
        (folder := home / ".config/opencode").mkdir(parents=True)
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{url}/v1"},
            "models": {"m": {}},
        }
        settings = {"provider": {"scripted": provider}, "model": "scripted/m", "permission": self.permission}
        (folder / "opencode.json").write_text(json.dumps(settings | {"snapshot": False, "share": "disabled"}))
        off = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        variables = {f"OPENCODE_DISABLE_{each}": "true" for each in off} | {"npm_config_offline": "true"}
        # The package's own step that links this is a script, and the tests' install runs none.
        return [min(PACKAGES.glob("opencode-*/bin/opencode")), "run", "Go."], variables


@pytest.fixture
def start(policed, project, tmp_path):
    """Each client is told to run every tool unasked, so whatever is held back, the hook held back."""
    processes = []

    def start(client, model, after_install=lambda: None, terminal=None, options=()):
        home = tmp_path / "home"
        home.mkdir()
        command, variables = client.prepare(home, model.url)
        path = os.pathsep.join([str(Path(node()).parent), "/usr/bin", "/bin"])
        environment = {"HOME": str(home), "PATH": path, "SHELL": "/bin/bash", **variables}
        install = ["hook", "install", client.name, "--url", policed.url, "--token", "order-bot-token"]
        subprocess.run([sys.executable, "-m", "handraise", *install, *options], env=environment, check=True)
        after_install()
        streams = {"stdin": subprocess.DEVNULL}
        if terminal is not None:
            command, streams = (
                client.interactive(command),
                dict.fromkeys(("stdin", "stdout", "stderr"), terminal),
            )
        processes.append(subprocess.Popen(command, cwd=project, env=environment, process_group=0, **streams))
        return processes[-1]

    yield start
    for process in processes:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        process.wait(60)


def next_request(world, process):
    def found():
        assert process.poll() is None, "the client ended"
        return world.call("GET", "/v1/requests", params={"status": "open"}).json()["items"]

    return eventually(found, timeout=120)[0]


CLIENTS = pytest.mark.parametrize(
    "client", [Claude(), Codex(), Gemini(), Copilot(), Qwen(), OpenCode()], ids=lambda each: each.name
)
