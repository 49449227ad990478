"""`--relay`: a client's own prompts, questions, plans and "finished", and what its calls came to."""

import json
import os
import pty
import termios
from contextlib import suppress

import pytest

from tests.agent_runtime.hooks.clients import Claude, Codex, Copilot, Gemini, OpenCode, Qwen, next_request
from tests.agent_runtime.hooks.conftest import starter_rules
from tests.agent_runtime.hooks.models import Model
from tests.agents import in_background, output
from tests.fakes.waiting import eventually

pytestmark = pytest.mark.usefixtures("only_loopback")

OPTIONS = [{"label": each, "description": f"Use {each}"} for each in ("Redis", "Valkey")]
QUESTION = {"question": "Which store?", "header": "Store", "options": OPTIONS, "multiSelect": False}


def answer(world, request, **fields):
    assert world.decide(request, verdict="answer", **fields).status_code == 200


@pytest.mark.parametrize(
    "client", [Claude(), Codex(), Gemini(), Copilot(), Qwen()], ids=lambda each: each.name
)
def test_a_card_shows_the_result_and_a_reply_carries_the_run_on(policed, project, start, client):
    # Qwen drops the output that it has not yet read when the command exits.
    line = "cat notes.txt; sleep 0.5; make x"
    call = json.loads(json.dumps(client.calls(project)[-1]).replace("touch approved", line))
    with Model([call]) as model:
        process = start(client, model, options=["--relay", "--hold", "60"])
        policed.decide(request := next_request(policed, process))
        result = eventually(
            lambda: (act := policed.read(request)["claims"].get("act")) and act["detail"] and act
        )
        assert "three" in result["detail"]
        assert "no exit code" in result["detail"] if client.name == "codex" else result["ok"] is False
        if client.name != "claude":  # Without a terminal, it ends at once.
            answer(policed, next_request(policed, process), values={"reply": "Now the docs"})
            eventually(lambda: "mei replies to your last message: Now the docs" in model.heard)


class Terminal:
    def __init__(self):
        self.keyboard, self.device = pty.openpty()
        self.screen = bytearray()
        termios.tcsetwinsize(self.device, (40, 120))
        in_background(lambda: [*map(self.screen.extend, iter(lambda: os.read(self.keyboard, 65536), b""))])


def test_in_claude_the_terminal_and_the_phone_race(policed, project, start, tmp_path):
    def skip_the_welcome():
        state = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": ["dummy"]},
            "projects": {str(project): {"hasTrustDialogAccepted": True}},
        }
        (tmp_path / "home/.claude.json").write_text(json.dumps(state))

    policed.configure(rules=starter_rules("--abstain"))
    calls = [("Bash", {"command": f"touch {name}"}) for name in ("phone", "refused", "terminal")]
    calls += [("AskUserQuestion", {"questions": [QUESTION]}), ("EnterPlanMode", {}), ("ExitPlanMode", {})]
    terminal = Terminal()
    with Model(calls) as model:
        process = start(Claude(), model, skip_the_welcome, terminal.device, ["--relay"])
        policed.decide(next_request(policed, process))
        policed.decide(next_request(policed, process), verdict="reject", feedback="Not that one")
        lost = next_request(policed, process)
        assert (lost["request"]["action"], lost["args"]["command"]) == ("relay.prompt", "touch terminal")
        eventually(lambda: b"terminal" in terminal.screen)

        def has_taken_the_key():  # It drops one that comes while the prompt is still being drawn.
            os.write(terminal.keyboard, b"1")
            with suppress(AssertionError):
                return eventually((project / "terminal").exists, 8)

        eventually(has_taken_the_key, 60)
        eventually(lambda: policed.read(lost)["status"] == "cancelled")
        answer(policed, next_request(policed, process), choice="2")
        plan = next_request(policed, process)
        assert plan["request"]["action"] == "relay.plan"
        policed.decide(plan)
        finished = next_request(policed, process)
        assert "Not that one" in model.heard and 'store?\\"=\\"Valkey' in model.heard
        assert "approved" in model.heard.rpartition("ExitPlanMode")[2].lower()
        assert finished["args"] == {"message": "Done."}
        answer(policed, finished, values={"reply": "Now the docs"})
        eventually(lambda: "Now the docs" in model.heard)
    assert {each.name for each in project.iterdir()} == {"notes.txt", "phone", "terminal"}


def test_opencodes_prompt_question_and_finish_are_answered_from_the_phone(policed, project, start):
    policed.configure(rules=starter_rules("--abstain"))
    (client := OpenCode()).permission = {"bash": "ask"}
    calls = [*client.calls(project)[-1:], ("question", {"questions": [QUESTION]})]
    with Model(calls) as model:
        process = start(client, model, terminal=Terminal().device, options=["--relay"])
        policed.decide(prompt := next_request(policed, process))
        answer(policed, next_request(policed, process), choice="other", feedback="Neither")
        answer(policed, next_request(policed, process), values={"reply": "Now the docs"})
        eventually(lambda: "Now the docs" in model.heard)
    assert policed.read(prompt)["claims"]["act"]["detail"].startswith("Exit code 0.")
    assert "Neither" in model.heard and (project / "approved").exists()


def test_qwens_prompt_waits_for_the_phone(policed, project, start):
    policed.configure(rules=starter_rules("--abstain"))
    with Model(Qwen().calls(project)[-1:]) as model:
        process = start(Qwen(), model, terminal=Terminal().device, options=["--relay"])
        policed.decide(next_request(policed, process))
        eventually((project / "approved").exists)


def test_codexs_prompt_waits_for_the_phone(policed, project, start):
    policed.configure(rules=starter_rules("--abstain"))
    given = {
        "cmd": "touch approved",
        "sandbox_permissions": "require_escalated",
        "justification": "To write.",
    }
    with Model([Codex().script("exec_command", given)]) as model:
        (client := Codex()).sandbox = ["--sandbox", "read-only", "-c", 'approval_policy="on-request"']
        process = start(client, model, options=["--relay"])
        prompt = next_request(policed, process)
        assert prompt["request"]["context"] == {"reason": "To write."}
        policed.decide(prompt)
        eventually((project / "approved").exists)


@pytest.mark.parametrize(
    ("tool", "asked", "options"),
    [
        ("request_user_input_async", {"title": "Which store?", "options": ["Redis", "Valkey"]}, []),
        (
            "request_user_input",
            {"id": "store", "header": "Store", "question": "Which store?", "options": OPTIONS},
            ["--model", "scripted", "--enable", "default_mode_request_user_input"],
        ),
    ],
)
def test_codexs_question_is_answered_from_the_phone(policed, project, start, tool, asked, options):
    with Model([(tool, {"questions": [asked]})]) as model:
        (client := Codex()).sandbox = [*Codex.sandbox, *options]
        process = start(client, model, options=["--relay"])
        question = next_request(policed, process)
        assert question["request"]["action"] == "relay.question"
        answer(policed, question, choice="2")
        eventually(lambda: "Which store? Valkey" in model.heard)


@pytest.fixture
def event(hook, tmp_path):
    def event(client, name, tool="", given=None, **fields):
        homes = dict.fromkeys(("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"), str(tmp_path / "home"))
        return hook(client, tool, given, "--relay", fields={"hook_event_name": name, **fields}, **homes)

    return event


def test_an_answer_comes_as_a_reason_where_it_must_and_silence_leaves_the_terminal(policed, event):
    given = {"questions": [QUESTION | {"multiSelect": True}]}
    process = event("gemini", "BeforeTool", "ask_user", given)
    answer(policed, policed.open_requests()[0], values={"pick1": True, "pick2": True})
    assert "Which store? Redis, Valkey" in json.loads(output(process))["reason"]
    process = event("codex", "PermissionRequest", "Bash", {"command": "make"})
    policed.open_requests()
    policed.advance(minutes=10)
    assert output(process) == ""


def test_finished_is_a_notice_and_typing_withdraws_its_card(policed, event):
    assert output(event("codex", "Stop", last_assistant_message="Done.")) == ""
    assert policed.call("GET", "/v1/requests").json()["items"][0]["status"] == "noted"
    process = event("claude", "Stop")
    [request] = policed.open_requests()
    assert output(event("claude", "UserPromptSubmit")) == output(process) == ""
    eventually(lambda: policed.read(request)["status"] == "cancelled")


def test_what_a_secret_command_printed_stays_off_its_card(policed, event):
    call = "Bash", {"command": "cat .env"}
    process = event("claude", "PreToolUse", *call)
    policed.decide(request := policed.open_requests()[0])
    assert '"allow"' in output(process)
    output(event("claude", "PostToolUse", *call, tool_response={"stdout": "plain words"}))
    assert policed.read(request)["claims"]["act"]["detail"] == "It ran."
