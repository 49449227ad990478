"""What becomes of a tool call, message by message, on stdio."""

import subprocess
from decimal import Decimal

import psutil
import pytest

from tests.agent_runtime.gateway.running import (
    FIXTURE,
    GATEWAY,
    MODERN,
    RULES,
    Wire,
    environment,
    newest,
    on_port,
    outcome,
    text,
)
from tests.agents import revoke_at_claim
from tests.cli.test_client_distribution import PROJECT, Install
from tests.fakes.waiting import eventually
from tests.node import npm_program


@pytest.fixture(scope="module", params=[None, MODERN], ids=["legacy", "modern"])
def shop(request, service, ledger):
    with Wire(
        [*GATEWAY, "shop", "--", *FIXTURE], environment(service, LEDGER=ledger.path), request.param
    ) as wire:
        wire.is_modern = bool(request.param)
        yield wire


def files(world, folder, *options):
    command = [*GATEWAY, "files", *options, "--", *npm_program("mcp-server-filesystem"), str(folder)]
    return Wire(command, environment(world))


def test_an_approved_call_runs_once_with_the_edit(service, shop, ledger):
    call = shop.start("refund", {"order": "A1"})
    (request,) = service.open_requests()
    asked = request["request"]
    assert (asked["action"], asked["args"]) == (
        "mcp.shop.refund",
        {"order": "A1", "amount": Decimal("19.99")},
    )
    assert asked["signals"]["destructiveHint"] is True and asked["signals"]["readOnlyHint"] is False
    assert (
        "result" in shop.reply(shop.send("prompts/list")) and ledger.take() == []
    )  # nothing else is held up
    assert service.decide(request, args={"amount": 9000}).status_code == 422
    service.decide(request, args={"amount": 12}, feedback="Shipping stays")
    said = text(shop.reply(call))
    assert "Refunded 12." in said and "Approved by mei, with edits" in said and "Shipping stays" in said
    assert ledger.take() == ["A1 12"] and outcome(service, request) == (True, "")


def test_an_edit_that_the_schema_forbids_does_not_run(service, shop, ledger):
    call = shop.start("refund", {"order": "A1"})
    (request,) = service.open_requests()
    service.decide(request, args={"order": "no such order"})
    assert "order must satisfy pattern" in text(shop.reply(call))
    assert outcome(service, request)[0] is False and ledger.take() == []


def test_equal_calls_at_once_are_two_requests_and_a_refusal_says_who_and_why(service, shop, ledger):
    calls = [shop.start("refund", {"order": "A1", "amount": 5}) for _ in range(2)]
    first, second = service.open_requests(2)
    service.decide(first)
    service.decide(second, verdict="reject", feedback="Once is enough")
    done, refused = sorted((shop.reply(each) for each in calls), key=text)
    assert text(done) == "Refunded 5." and ledger.take() == ["A1 5"]
    assert refused["result"]["isError"] and "structuredContent" not in refused["result"]
    assert "Rejected by mei" in text(refused) and "Once is enough" in text(refused)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"order": "A1", "dryRun": True}, "dryRun is no argument"),
        ({"order": "A1", "amount": "five"}, "type: number"),
    ],
)
def test_a_call_that_would_not_run_as_shown_is_refused(shop, ledger, arguments, cause):
    assert cause in text(shop.call("refund", arguments)) and ledger.take() == []


def test_a_cancelled_call_never_runs(service, shop, ledger):
    call = shop.start("refund", {"order": "A1"})
    (request,) = service.open_requests()
    shop.notify("notifications/cancelled", requestId=call)
    eventually(lambda: service.read(request)["status"] == "cancelled")
    assert service.decide(request).status_code == 409
    shop.reply(shop.send("prompts/list"))
    assert ledger.take() == [] and not [each for each in shop.heard if each.get("id") == call]


def test_cancelling_a_running_call_reaches_the_server(service, shop, ledger):
    call = shop.start("linger")
    (request,) = service.open_requests()
    service.decide(request)
    eventually(lambda: ledger.has("started"))
    shop.notify("notifications/cancelled", requestId=call)
    eventually(lambda: ledger.has("stopped"))
    assert ledger.take() == ["started", "stopped"] and service.read(request)["claims"]["act"]["ok"] is None


def test_progress_rises_from_the_wait_into_the_call(service, shop):
    call = shop.start("test_tool_with_progress", _meta={"progressToken": "mine"})
    service.decide(service.open_requests()[0])
    shop.reply(call)
    heard = [each["params"] for each in shop.heard if each.get("method") == "notifications/progress"]
    amounts = [each["progress"] for each in heard]
    assert len(heard) >= 4 and amounts == sorted(set(amounts)) and amounts[-1] == heard[-1]["total"]
    assert "Waiting for approval by mei" in heard[0]["message"] and {
        each["progressToken"] for each in heard
    } == {"mine"}


def test_a_tools_error_is_reported_as_a_failure(service, shop):
    call = shop.start("test_error_handling")
    (request,) = service.open_requests()
    service.decide(request)
    assert shop.reply(call)["result"]["isError"]
    ok, detail = outcome(service, request)
    assert ok is False and "intentionally" in detail


@pytest.mark.parametrize("shop", [MODERN], indirect=True, ids=["modern"])
def test_a_question_to_the_client_is_no_second_approval_and_no_second_action(service, shop, ledger):
    call = shop.start("sign", {"paper": "lease"})
    (request,) = service.open_requests()
    service.decide(request, args={"paper": "draft"})
    answer = {"who": {"action": "accept", "content": {"name": "Lena"}}}
    again = {"requestState": shop.reply(call)["result"]["requestState"], "inputResponses": answer}
    assert "error" in shop.call("sign", {"paper": "will"}, **again)
    assert "Signed." in text(shop.call("sign", {"paper": "lease"}, **again))
    assert "error" in shop.call("sign", {"paper": "lease"}, **again)
    assert ledger.take() == ["draft Lena the server's own"]
    assert outcome(service, request) == (True, "") and newest(service)["id"] == request["id"]


def test_bad_messages_are_answered_and_run_nothing(shop, ledger):
    call = {
        "jsonrpc": "2.0",
        "method": "tools/call",
        "params": {"name": "refund", "arguments": {"order": "A1"}},
    }
    for bad in (
        b"{not json",
        [call | {"id": 1}],
        call,
        call | {"id": None},
        call | {"id": 1, "method": "Tools/Call"},
    ):
        shop.write(bad)
        assert "error" in shop.reply(None)
    assert shop.reply(shop.send("tools/call", name="refund", arguments=["A1"]))["error"]["code"] == -32602
    assert ledger.take() == []


def test_an_approval_is_not_for_a_tool_that_has_changed(service, shop, ledger):
    call = shop.start("refund", {"order": "A1"})
    (request,) = service.open_requests()
    shop.call("change_refund")
    service.decide(request)
    assert "changed the tool" in text(shop.reply(call))
    assert ledger.take() == [] and outcome(service, request)[0] is False


def test_a_repeated_call_joins_its_request_and_what_is_left_is_withdrawn(service, tmp_path):
    note = {
        "path": str(tmp_path / "note"),
        "content": "你好\u2028😀\r\npassword=hunter2-4f9a8b 4111 1111 1111 1111",
    }
    with files(service, tmp_path, "--wait", "0.3") as wire:
        assert all(text(wire.call("write_file", note)).startswith("pending") for _ in range(2))
        (request,) = service.open_requests()
        service.decide(request)
        wire.reply(wire.send("ping"))
        assert not (tmp_path / "note").exists()  # it runs only while somebody waits
        eventually(lambda: "Successfully wrote" in text(wire.call("write_file", note)))
        assert text(wire.call("read_text_file", {"path": note["path"]})) == note["content"]
        assert "The rule 'no-moving' forbids this" in text(
            wire.call("move_file", {"source": "a", "destination": "b"})
        )

        for name in ("note", "other"):  # the first is equal to the one that ran, and is a new request
            assert text(wire.call("write_file", note | {"path": str(tmp_path / name)})).startswith("pending")
        still_open, approved = service.open_requests(2)
        service.decide(approved)
        (server,) = psutil.Process(wire.process.pid).children()
    assert service.read(still_open)["status"] == "cancelled" and not server.is_running()
    assert outcome(service, approved) == (False, "Not run. The agent has gone.")
    assert not (tmp_path / "other").exists()


def test_a_repeat_may_spell_a_number_another_way_and_a_lapsed_yes_runs_nothing(world, ledger):
    world.start(rules=[{"name": "brief", "valid_for": "5m", "steps": [{"to": ["mei"]}]}])
    command = [*GATEWAY, "shop", "--wait", "0.5", "--", *FIXTURE]
    with Wire(command, environment(world, LEDGER=ledger.path), MODERN) as wire:
        for amount in (5, 5.0):
            assert text(wire.call("refund", {"order": "A1", "amount": amount})).startswith("pending")
        (request,) = world.open_requests()
        world.decide(request)
        world.advance(minutes=6)
        eventually(lambda: "valid_for" in text(wire.call("refund", {"amount": 5, "order": "A1"})))
    assert ledger.take() == []


def test_it_works_from_the_small_distribution(service, tmp_path):
    small = Install(tmp_path)
    small.add(f"{PROJECT}[mcp]")
    command = [small.venv / "bin/handraise", "gateway", "free"]
    server = ["--", *npm_program("mcp-server-filesystem"), str(tmp_path)]
    with (
        on_port(
            lambda port: [*command, "--listen", f"127.0.0.1:{port}", *server], environment(service)
        ) as url,
        Wire(
            [*command, "--url", url, "--header", "Authorization: Bearer other-bot-token"],
            environment(service),
        ) as wire,
    ):
        assert "venv" in text(wire.call("list_directory", {"path": str(tmp_path)}))


def test_sigterm_withdraws_the_request(service, tmp_path):
    with files(service, tmp_path) as wire:
        wire.start("create_directory", {"path": str(tmp_path / "new")})
        (request,) = service.open_requests()
        wire.process.terminate()
        wire.process.wait(60)
    assert service.read(request)["status"] == "cancelled"


def test_with_the_service_down_nothing_runs(world, tmp_path):
    folder = {"path": str(tmp_path / "new")}
    with files(world, tmp_path) as wire:
        assert "does not answer" in text(wire.call("create_directory", folder))
        assert wire.reply(wire.send("tools/list"))["result"]["tools"] and not (tmp_path / "new").exists()
        world.start(rules=RULES)
        call = wire.start("create_directory", folder)
        world.decide(world.open_requests()[0])
        wire.reply(call)
    assert (tmp_path / "new").exists()


def test_a_server_that_dies_leaves_the_outcome_unknown(service):
    with Wire([*GATEWAY, "free", "--", *FIXTURE], environment(service), MODERN) as wire:
        assert "ended with status 3" in wire.call("crash")["error"]["message"]
        assert wire.process.wait(60) == 1
    assert newest(service)["claims"]["act"]["ok"] is None


def test_credentials_stay_in_the_gateway_and_a_task_is_reported_when_it_ends(service):
    secrets = {"SHOP_API_KEY": "sk-4f9a8b7c6d5e", "DATABASE_URL": "postgres://shop:pw-12345678@db/shop"}
    command = [*GATEWAY, "free", "--", *npm_program("mcp-server-everything"), "stdio"]
    with Wire(command, environment(service, **secrets)) as wire:
        seen = text(wire.call("get-env"))
        assert (
            '"SHOP_API_KEY": "••••"' in seen
            and "postgres://shop:••••@db" in seen
            and "HANDRAISE_" not in seen
        )

        task = wire.call("simulate-research-query", {"topic": "tea"}, task={"ttl": 60000})["result"]["task"]
        assert newest(service)["claims"]["act"]["ok"] is None
        assert "tea" in text(wire.reply(wire.send("tasks/result", taskId=task["taskId"])))
        assert outcome(service, newest(service)) == (True, "")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["files"], "Name one server"),
        (["my.files", "--", "true"], "NAME comes first"),
        (["files", "--", "no such program"], "is not a program"),
        (["files", "--url", "http://127.0.0.1:1/${UNSET}"], "Set UNSET"),
        (["files", "--listen", "8430", "--", "true"], "HOST:PORT"),
        (["files", "--", "true"], "HANDRAISE_TOKEN"),
    ],
)
def test_a_wrong_command_line_says_the_fix(arguments, advice):
    done = subprocess.run([*GATEWAY, *arguments], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 2 and advice in done.stderr and not done.stdout


def test_a_yes_that_is_taken_back_runs_nothing(service, shop, ledger, monkeypatch):
    revoke_at_claim(service, monkeypatch)
    call = shop.start("refund", {"order": "A1"})
    service.decide(service.open_requests()[0])
    assert "was not run. mei took this approval back" in text(shop.reply(call)) and ledger.take() == []


def test_a_grant_covers_later_calls_of_the_same_tool(world, ledger):
    world.start(
        rules=[{"name": "all", "steps": [{"to": ["mei"]}], "grants": {"max": "1h", "same": "args.order"}}]
    )
    command = [*GATEWAY, "shop", "--wait", "0.5", "--", *FIXTURE]
    with Wire(command, environment(world, LEDGER=ledger.path), MODERN) as wire:
        assert text(wire.call("refund", {"order": "A1", "amount": 5})).startswith("pending")
        world.decide(world.open_requests()[0], grant="30m")
        assert "Refunded 7" in text(wire.call("refund", {"order": "A1", "amount": 7}))
        assert text(wire.call("refund", {"order": "B2", "amount": 7})).startswith("pending")
    assert ledger.take() == ["A1 7"]


def test_a_calls_traceparent_goes_with_its_request(service, shop):
    traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
    call = shop.start("refund", {"order": "T1"}, _meta={"traceparent": traceparent})
    (request,) = service.open_requests()
    service.decide(request, verdict="reject")
    shop.reply(call)
    assert request["request"]["traceparent"] == traceparent
