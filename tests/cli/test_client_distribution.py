"""handraise-client outside the checkout: from an sdist's wheel, and from git at its lowest versions."""

import json
import os
import subprocess
import sys
import tomllib

import pytest

from tests.agents import grant_documented_acl, output
from tests.cli.test_install import ROOT, UV

PROJECT = ROOT / "clients/python"
AGENT = """
import handraise
decision = handraise.Client().approve("refund", "Refund?", args={"amount": 12}, editable=["amount"])
with decision.claim():
    print(decision.args)
"""


class Install:
    def __init__(self, folder):
        self.folder, self.venv = folder, folder / "venv"
        self.uv("venv", "--python", sys.executable, self.venv)

    def uv(self, *arguments):
        subprocess.run([UV, "--quiet", *arguments], check=True, cwd=self.folder)

    def add(self, *arguments):
        self.uv("pip", "install", "--python", self.venv, *arguments)

    def start(self, program, *arguments, url="http://127.0.0.1:1", token="order-bot-token"):
        return subprocess.Popen(
            [self.venv / "bin" / program, *arguments],
            cwd=self.folder,
            env=os.environ | {"HANDRAISE_URL": url, "HANDRAISE_TOKEN": token},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def complaint(self, *arguments, **settings):
        return self.start(*arguments, **settings).communicate(timeout=60)[1]


def install_the_wheel(folder):
    made = Install(folder)
    made.uv("build", "--out-dir", made.folder, PROJECT)
    made.add("--compile-bytecode", next(made.folder.glob("*.whl")))
    return made


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return install_the_wheel(tmp_path_factory.mktemp("client"))


def test_it_brings_only_small_dependencies():
    """benchmarks/client_size.py weighs them."""
    wanted = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert [each.partition(">")[0] for each in wanted] == [
        "click",
        "httpx[socks]",
        "msgspec",
        "polib",
        "pydantic",
    ]


def test_the_sdk_and_the_commands_get_decisions(world, plain):
    world.start()
    agent = plain.start("python", "-c", AGENT, url=world.url)
    [request] = world.open_requests()
    decide = ("handraise", "decide", request["id"], "approve", "--arg", "amount=6")
    assert "approved by mei" in output(plain.start(*decide, url=world.url, token="mei-token"))
    assert output(agent) == "{'amount': 6}\n"

    picture = ROOT / "docs/images/request.png"
    run = plain.start(
        "handraise", "run", "greet", "Hi?", "--screenshot", picture, "--", "echo", "hi", url=world.url
    )
    [request] = world.open_requests()
    assert request["screenshot_url"]
    world.decide(request)
    assert output(run) == "hi\n"


def test_scripted_answers_need_nothing_more(plain):
    scripted = AGENT.replace("handraise.Client()", "testing.ScriptedClient(testing.approve(amount=3))")
    program = f"from handraise import testing{scripted}"
    assert output(plain.start("python", "-c", program)) == "{'amount': 3}\n"


def test_what_is_missing_is_named(plain):
    assert "(needs the service)" in output(plain.start("handraise", "--help"))
    assert "pip install ." in plain.complaint("handraise", "serve", "--port", "1")
    assert "./clients/python[hooks]" in plain.complaint("handraise", "hook", "install", "claude")
    assert "./clients/python[mcp]" in plain.complaint("handraise", "mcp")
    assert "./clients/python[redis]" in plain.complaint(
        "handraise", "ask", "a", "A?", url="redis://bot@127.0.0.1:1"
    )


def test_both_distributions_have_one_version(plain):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert output(plain.start("handraise", "--version")) == f"{version}\n"


def test_from_git_at_its_lowest_versions_it_asks_over_http_and_redis_and_as_a_hook(world, tmp_path):
    lowest = Install(tmp_path)
    lowest.add(
        "--resolution",
        "lowest-direct",
        "-r",
        PROJECT / "pyproject.toml",
        "--extra",
        "redis",
        "--extra",
        "hooks",
    )
    lowest.add("--no-deps", f"git+{ROOT.as_uri()}#subdirectory=clients/python")
    world.start(rules=[{"name": "all", "autonomy": "allow"}])
    output(lowest.start("handraise", "ask", "deploy", "Deploy?", url=world.url))
    assert output(lowest.start("python", "-c", AGENT, url=grant_documented_acl(world))) == "{'amount': 12}\n"
    call = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": str(tmp_path), "tool_name": "Bash"}
    hook = lowest.start("handraise", "hook", "claude", url=world.url)
    assert '"allow"' in hook.communicate(json.dumps(call | {"tool_input": {"command": "ls"}}), timeout=60)[0]


@pytest.mark.parametrize(
    "neighbours",
    [
        "langgraph>=1",
        "openai-agents>=0.28",
        "crewai>=1",
        "browser-use>=0.13.10",
        "websockets>=16\ncryptography<46\nhttpx<0.28",
    ],
)
def test_it_resolves_beside(neighbours):
    command = [UV, "pip", "compile", "--quiet", "--python", sys.executable, PROJECT / "pyproject.toml", "-"]
    command += ["--extra", "mcp"] if "browser-use" in neighbours else []  # it pins that package
    subprocess.run(command, input=neighbours, text=True, check=True, stdout=subprocess.DEVNULL)
