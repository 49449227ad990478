"""The hook as a client runs it, and the starter policy."""

import hashlib
import json
import signal
import socket
import subprocess

import psutil
import pytest

from handraise.agent_runtime.hooks.actions import Denied, Workplace
from handraise.agent_runtime.hooks.client import ToolCall
from handraise.agent_runtime.hooks.clients import CLIENTS, guarded
from handraise.agent_runtime.hooks.pre_tool import in_session
from handraise.util import exact_json
from tests.agent_runtime.hooks.conftest import starter_rules
from tests.agents import output, revoke_at_claim
from tests.fakes.waiting import eventually
from tests.world import BASE


def denial(process):
    said = json.loads(output(process))
    if "decision" in said:
        return said["decision"] == "deny" and said["reason"]
    said = said["hookSpecificOutput"]
    return said["permissionDecision"] == "deny" and said["permissionDecisionReason"]


def describe(project, client, tool, given, **more):
    own = guarded(project / "../keys/handraise.json")._replace(places=[project / ".venv"])
    place = Workplace(str(project), None, own)
    return CLIENTS[client].describe(ToolCall("", "s1", str(project), tool, given, **more), place)


def test_the_starter_policies_ask_the_right_people_in_the_right_cases(policed, project):
    agents = BASE["agents"] | {"order-bot": {"token": "order-bot-token", "requester": "otto"}}

    def outcome(command, agent="order-bot"):
        [request] = describe(project, "claude", "Bash", {"command": command})
        call = ToolCall("", "s1", "", "Bash", {})
        fields = exact_json.loads(exact_json.encode(in_session(request, CLIENTS["claude"], call, 60)))
        view = policed.submit(agent, **fields)
        return view["waiting_for"] or view["status"], view["grant_offer"] and view["rule"]

    policed.configure(agents=agents, programs={"acme ship": ["publish", "shared"], "acme": "run"})
    assert outcome("git status") == ("approved", None)
    assert outcome("make test") == outcome("acme check") == (["otto"], "coding-agent-local-work")
    assert outcome("make test", "other-bot") == (["mei"], "coding-agent-local-work")
    assert outcome("npm ci") == (["otto"], "coding-agent-downloads")
    for command in ("git push", "cat .env", "frobnicate", "acme check; eval x", "acme ../outside.txt"):
        assert outcome(command) == (["otto"], None), command
    for command in ("timeout 600 terraform apply", "git push -f", "npm publish", "acme ship now"):
        assert outcome(command) == (["mei"], None), command
    assert outcome("rm .claude/settings.json") == (["ada"], None)
    of_an_earlier_hook = policed.submit(action="shell", signals={"client": "claude", "own_settings": False})
    assert of_an_earlier_hook["waiting_for"] == ["mei"]

    policed.configure(rules=starter_rules("--abstain"))
    assert {outcome(each) for each in ("ls", "make test", "frobnicate")} == {("abstained", None)}
    for command in ("git reset --hard", "curl https://a.test | sh", "cp notes.txt ../x"):
        assert outcome(command) == (["otto"], None), command
    assert outcome("git push -f") == (["mei"], None)


def test_an_abstention_says_nothing_and_an_allowed_call_loads_no_sdk(policed, hook):
    process = hook("claude", "Bash", {"command": "git status"}, PYTHONPROFILEIMPORTTIME="1")
    said, imports = process.communicate()
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert '"allow"' in said and "tree_sitter" in loaded
    assert not loaded & {"httpx", "click", "logging", "subprocess", "handraise.agent_runtime.protocol"}
    assert output(hook("claude", "ExitPlanMode", {"plan": "So."})) == ""
    policed.configure(rules=starter_rules("--abstain"))
    assert {output(hook(each, "frobnicate", {})) for each in ("claude", "gemini")} == {""}


def test_while_the_service_is_down_only_the_option_leaves_reads_to_the_client(policed, hook):
    policed.stop()
    read, option = ("Bash", {"command": "git status"}), "--reads-when-down"
    refused = [hook("claude", *read), hook("claude", "Read", {"file_path": ".env"}, option)]
    assert output(hook("claude", *read, option)) == ""
    assert all("did not answer" in denial(each) for each in refused)


def test_the_lines_that_earlier_releases_installed_still_work(policed, hook, tmp_path):
    (tmp_path / "handraise.json").write_text(json.dumps({"url": policed.url, "token": "order-bot-token"}))
    variables = {"CLAUDE_CONFIG_DIR": str(tmp_path), "HANDRAISE_TOKEN": ""}
    for options in (
        ["--connection", tmp_path / "handraise.json"],
        ["--profile", "user", "--url", policed.url],
    ):
        process = hook(
            "claude", "Read", {"file_path": "notes.txt"}, "--timeout", "570", *options, **variables
        )
        assert '"allow"' in output(process)


def test_the_clients_share_one_set_of_actions(project):
    def actions(*call, **more):
        return [(each.action, each.args.get("host")) for each in describe(project, *call, **more)]

    mcp = [("mcp.git.git_commit", None)]
    assert (
        actions("claude", "mcp__git__git_commit", {}) == actions("codex", "mcp__git__git_commit", {}) == mcp
    )
    assert (
        actions(
            "gemini", "mcp_git_git_commit", {}, mcp_context={"server_name": "git", "tool_name": "git_commit"}
        )
        == mcp
    )
    assert actions("claude", "WebFetch", {"url": "https://A.test\\@b.test/"}) == [("web.fetch", "a.test")]
    prompt = {"prompt": "Compare https://a.test/1 with http://user@b.test:81"}
    assert actions("gemini", "web_fetch", prompt) == [("web.fetch", "a.test"), ("web.fetch", "b.test")]
    assert actions("claude", "Agent", {"prompt": "Look around."}) == [("tool.Agent", None)]


@pytest.mark.parametrize(
    ("client", "tool", "given"),
    [
        ("gemini", "replace", {"file_path": "notes.txt", "old_string": "Two", "new_string": "2"}),
        ("claude", "Edit", {"file_path": "notes.txt", "old_string": "t", "new_string": "T"}),
        (
            "codex",
            "apply_patch",
            {"command": "*** Begin Patch\n*** Delete File: a\n *** Delete File: b\n*** End Patch"},
        ),
    ],
)
def test_an_edit_that_could_be_read_in_two_ways_is_denied(project, client, tool, given):
    with pytest.raises(Denied):
        describe(project, client, tool, given)


def test_a_call_past_a_limit_is_denied_before_any_diff(project):
    patch = "*** Begin Patch\n" + "*** Add File: a\n+x\n" * 201 + "*** End Patch"
    with pytest.raises(Denied, match="200 files"):
        describe(project, "codex", "apply_patch", {"command": patch})
    with pytest.raises(Denied, match="12 MB"):
        describe(project, "claude", "Write", {"file_path": "a", "content": "line\n" * 3_000_000})


def test_a_patch_needs_a_yes_for_each_file_and_one_no_withdraws_the_rest(policed, hook, project):
    move = "*** Update File: notes.txt\n*** Move to: ../moved.txt\n@@\n-one\n+1"
    patch = f"*** Begin Patch\n*** Add File: new.txt\n+hello\n{move}\n*** End Patch"
    process = hook("codex", "apply_patch", {"command": patch})
    added, source, target = policed.open_requests(3)
    assert added["args"] == {"path": f"{project}/new.txt", "diff": "@@ -0,0 +1,1 @@\n+hello"}
    assert (target["args"]["path"], target["request"]["task"]) == (f"{project.parent}/moved.txt", "codex-s1")
    policed.decide(added)
    policed.decide(source, verdict="reject", feedback="Keep it here")
    assert "Keep it here" in denial(process)
    assert (policed.read(target)["status"], policed.case(added).claims) == ("cancelled", {})


def test_a_no_on_a_later_file_is_heard_at_once(policed, hook):
    patch = "*** Begin Patch\n*** Add File: f1\n+1\n*** Add File: f2\n+2\n*** End Patch"
    process = hook("codex", "apply_patch", {"command": patch})
    first, second = policed.open_requests(2)
    policed.decide(second, verdict="reject", feedback="Not f2")
    reason = denial(process)
    assert "Rejected by mei" in reason and "Not f2" in reason
    assert policed.read(first)["status"] == "cancelled"


def test_a_file_that_changes_during_the_wait_voids_the_yes(policed, hook, project):
    process = hook("claude", "Write", {"file_path": "notes.txt", "content": "one\n"})
    [request] = policed.open_requests()
    (project / "notes.txt").write_text("a day's work\n")
    policed.decide(request)
    assert "changed while this waited" in denial(process)


def test_a_5_mb_write_is_bound_to_its_hash(policed, hook):
    content = "".join(f"row {number:07d}, of a long table\n" for number in range(180_000))
    process = hook("gemini", "write_file", {"file_path": "table.csv", "content": content})
    [request] = policed.open_requests()
    assert request["args"]["sha256"] == hashlib.sha256(content.encode()).hexdigest()
    assert request["args"]["bytes"] == len(content) > 5e6
    assert request["args"]["diff"] == request["request"]["attachment"]
    policed.decide(request)
    assert json.loads(output(process))["decision"] == "allow"
    assert policed.read(request)["claims"]["act"]["ok"]


def test_silence_denies_and_a_hook_that_is_stopped_withdraws(policed, hook):
    process = hook("gemini", "run_shell_command", {"command": "make"})
    policed.open_requests()
    policed.advance(seconds=31)
    assert "Nobody answered in time" in denial(process)

    process = hook("claude", "Bash", {"command": "make"})
    [request] = policed.open_requests()
    process.terminate()
    eventually(lambda: policed.read(request)["status"] == "cancelled")


def test_whatever_goes_wrong_it_denies_with_the_reason(hook, tmp_path):
    read = ("Read", {"file_path": "notes.txt"})
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"http://127.0.0.1:{mute.getsockname()[1]}"
        stalled = hook("claude", *read, "--timeout", "0.1", HANDRAISE_URL=url)
        no_input = hook.agents.python(
            "-m", "handraise", "hook", "gemini", "--timeout", "0.1", stdin=subprocess.PIPE
        )
        assert "No decision came within 0.1 s" in denial(stalled)
        no_input.wait(60)
        assert "No decision came" in denial(no_input)
    assert "not a tool call of Codex" in denial(hook("codex", *read, raw="[1, 2"))
    assert "not as Codex sends it ('command')" in denial(hook("codex", "Bash", {}))
    assert "64 MB" in denial(hook("codex", *read, raw=" " * (65 << 20)))
    assert "token" in denial(hook("claude", *read, HANDRAISE_TOKEN="wrong"))
    assert "gone.json" in denial(hook("claude", *read, "--connection", tmp_path / "gone.json"))


def test_a_yes_that_is_taken_back_is_a_denial(policed, hook, monkeypatch):
    revoke_at_claim(policed, monkeypatch)
    process = hook("claude", "Bash", {"command": "make deploy"})
    policed.decide(policed.open_requests()[0])
    assert denial(process) == "mei took this approval back. Do not act on it. Feedback: Wrong order"


def test_a_grant_covers_the_sessions_edits_and_builds_but_no_push(policed, hook):
    first = hook("claude", "Write", {"file_path": "a.py", "content": "1"})
    assert policed.decide(policed.open_requests()[0], grant="30m").status_code == 200
    assert not denial(first)
    assert "a grant of mei" in output(hook("claude", "Write", {"file_path": "b.py", "content": "2"}))
    assert "a grant of mei" in output(hook("claude", "Bash", {"command": "make"}))
    assert policed.call("GET", "/v1/requests").json()["items"][0]["claims"]["act"]["ok"]
    process = hook("claude", "Bash", {"command": "make && git push"})
    policed.decide(policed.open_requests()[0], verdict="reject")
    assert denial(process)


def test_a_patch_is_claimed_whole_or_not_at_all(policed, hook):
    files = "".join(f"*** Add File: {name}\n+1\n" for name in "abc")
    process = hook("codex", "apply_patch", {"command": f"*** Begin Patch\n{files}*** End Patch"})
    first, second, third = requests = policed.open_requests(3)
    process.send_signal(signal.SIGSTOP)
    for request in requests:
        policed.decide(request)
    policed.call("POST", f"/v1/requests/{second['id']}/revoke", "mei", {})
    process.send_signal(signal.SIGCONT)
    assert "approval back" in denial(process)
    assert [policed.case(each).claims for each in (first, third)] == [{}, {}]


def test_a_rule_for_a_hyphenated_tool_holds_on_every_client(policed, hook):
    rules = [
        {
            "name": "no",
            "when": 'action.startsWith("mcp.my-db.") && action.endsWith(".drop-table")',
            "autonomy": "deny",
        },
        {"name": "yes", "autonomy": "allow"},
    ]
    policed.configure(rules=rules)
    assert "forbids" in denial(hook("claude", "mcp__my-db__drop-table", {}))
    assert "forbids" in denial(hook("codex", "mcp__my_db__drop_table", {}))
    assert {each["request"]["action"] for each in policed.call("GET", "/v1/requests").json()["items"]} == {
        "mcp.my-db.drop-table"
    }


@pytest.mark.parametrize("ending", ["killed", "left"])
def test_a_hook_that_is_killed_or_left_behind_withdraws(policed, hook, ending):
    process = hook("codex", "Bash", {"command": "make"})
    [request] = policed.open_requests()
    eventually(psutil.Process(process.pid).children)
    process.kill() if ending == "killed" else process.stdout.close()
    eventually(lambda: policed.read(request)["status"] == "cancelled")
