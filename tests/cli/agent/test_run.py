"""`handraise run`, as a process."""

import signal

import psutil
import pytest

from tests.agents import output, revoke_at_claim
from tests.cli.running import handraise
from tests.fakes.waiting import eventually


@pytest.fixture
def transport():
    return "http"


@pytest.fixture
def start(agents, tmp_path):
    return lambda *words: agents.python("-m", "handraise", "run", "deploy", "Deploy?", *words, cwd=tmp_path)


def result(world, request):
    claim = world.read(request)["claims"]["act"]
    return claim["ok"], claim.get("detail", "")


def test_what_is_shown_runs_once_and_is_reported(world, start, tmp_path):
    words = (
        "--key",
        "k",
        "--arg",
        "build=214",
        "--",
        "sh",
        "-c",
        'echo "$1" >> log; cat log',
        "--help",
        "a; b",
    )
    process = start(*words)
    [request] = world.open_requests()
    command = """sh -c 'echo "$1" >> log; cat log' --help 'a; b'"""
    assert request["args"] == {"command": command, "cwd": str(tmp_path), "build": 214}
    assert not (tmp_path / "log").exists()
    world.decide(request)
    assert (output(process), result(world, request)) == ("a; b\n", (True, ""))
    assert output(start(*words), status=1) == ""
    assert (tmp_path / "log").read_text() == "a; b\n"


@pytest.mark.parametrize(
    ("answer", "status", "printed"),
    [
        ({"verdict": "reject"}, 1, ""),
        ({}, 9, "one\n"),
        ({"args": {"command": "echo 'two; 2'"}}, 0, "two; 2\n"),
        ({"args": {"command": "echo two && echo three"}}, 1, ""),
    ],
)
def test_the_answer_decides_what_runs(world, start, answer, status, printed):
    process = start("--editable", "command", "--", "sh", "-c", "echo one; exit 9")
    [request] = world.open_requests()
    world.decide(request, **answer)
    assert output(process, status) == printed
    if status == 9:
        assert result(world, request) == (False, "CommandFailed: exit status 9")


def test_a_cancelled_job_withdraws_its_request(world, start):
    process = start("--", "echo", "ran")
    [request] = world.open_requests()
    process.terminate()
    assert (output(process, -signal.SIGTERM), world.read(request)["status"]) == ("", "cancelled")


def test_a_signal_reaches_the_running_command_and_the_record(world, start):
    process = start("--", "sh", "-c", "echo started; exec sleep 100")
    [request] = world.open_requests()
    world.decide(request)
    assert process.stdout.readline() == "started\n"
    process.terminate()
    output(process, 143)
    assert result(world, request) == (False, "CommandFailed: ended by signal 15")


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["--", "make && make install"], "sh -c"),
        (["--arg", "command=ls", "--", "true"], "another name"),
        (["--arg", "n=1", "--editable", "n", "--", "true"], "--editable command"),
        (["--option", "Yes", "--option", "No", "--", "true"], "--option"),
        ([], "COMMAND"),
    ],
)
def test_a_mistake_is_named_before_anyone_is_asked(words, named):
    run = handraise("run", "deploy", "Deploy?", *words)
    assert (run.code, named in run.err) == (2, True)


def test_a_yes_that_is_taken_back_runs_nothing(world, start, tmp_path, monkeypatch):
    revoke_at_claim(world, monkeypatch)
    process = start("--", "touch", "ran")
    world.decide(world.open_requests()[0])
    assert output(process, 1) == "" and not (tmp_path / "ran").exists()


@pytest.mark.parametrize("on_terminal", [False, True])
def test_a_signal_ends_all_that_the_command_started(world, agents, on_terminal):
    line = "sleep 100 & echo $!; wait"
    script = "import os, pty, sys\n"
    if on_terminal:
        script += "os.setsid(); ends = pty.openpty(); os.open(os.ttyname(ends[1]), os.O_RDWR)\n"
    script += "from handraise.cli.main import main; main()"
    process = agents.python("-c", script, "run", "deploy", "Deploy?", "--", "sh", "-c", line)
    world.decide(world.open_requests()[0])
    child = psutil.Process(int(process.stdout.readline()))
    process.terminate()
    output(process, 143)
    eventually(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)


def test_a_secret_in_a_shell_line_is_masked(world, start):
    start("--", "sh", "-c", "PGPASSWORD='two words' psql")
    shown = world.read(world.open_requests()[0], "mei")["args"]["command"]
    assert "two" not in shown and "words" not in shown and shown.endswith("psql'")
