"""Many servers from one file, and calls as models and clients really write them."""

import json
import subprocess

import psutil
import pytest

from handraise.agent_runtime.gateway import servers
from handraise.agent_runtime.gateway.tools import Tool
from handraise.bot.audit import recorded_events
from tests.agent_runtime.gateway.running import (
    ECHO,
    GATEWAY,
    Wire,
    entry,
    environment,
    received,
    serving,
    text,
)
from tests.fakes.waiting import eventually

BOOK = {
    "type": "object",
    "properties": {
        "people": {"anyOf": [{"type": "array", "items": {"type": "integer"}}, {"type": "null"}]},
        "amount": {"type": "number", "multipleOf": 0.01},
        "note": {"type": "string"},
        "room": {"type": "object", "properties": {"big": {"type": "boolean"}}},
    },
    "additionalProperties": False,
}
SCHEMAS = json.dumps({"book": BOOK, "move_file": {}, "echo": {}})


@pytest.fixture(scope="module")
def reach(service, tmp_path_factory):
    entries = {
        "free": entry(
            ECHO, env={"OWN": "${FREE_ONLY}", "PORT": 5, "MODE": "${UNSET:-plain}"}, autoApprove=[]
        ),
        "files": entry(ECHO, env={"OWN": "${env:FILES_ONLY}"}, receipt=True),
        "My Shop": entry(ECHO, wait=0.2),
        "other": entry(ECHO, wait=0.2),
        "unset": entry(ECHO, env={"KEY": "${UNSET}"}),
        "missing": {"command": "no such program"},
        "off": entry(ECHO, disabled=True),
    }
    variables = {"SCHEMAS": SCHEMAS, "FREE_ONLY": "one", "FILES_ONLY": "two"}
    with serving(service, tmp_path_factory.mktemp("team"), entries, **variables) as reach:
        yield reach


def test_each_server_has_its_path_and_only_its_own_variables(reach):
    seen = json.loads(text(reach("free").call("environment")))
    assert (seen["OWN"], seen["PORT"], seen["MODE"]) == ("one", "5", "plain") and "FILES_ONLY" not in seen
    statuses = {name: reach(name).hello.status_code for name in ("My_Shop", "unset", "missing", "off")}
    assert statuses == {"My_Shop": 200, "unset": 503, "missing": 503, "off": 404}
    mixed = reach("other")
    mixed.headers = reach("free").headers
    assert "session has ended" in mixed.ask("ping")["error"]["message"]


def test_a_server_that_dies_fails_its_call_though_a_helper_lives_and_takes_no_other_down(reach, tmp_path):
    dying, other = reach("free"), reach("files")
    said = dying.call("leave_a_helper", {"note": str(tmp_path / "pid")})["error"]["message"]
    assert "ended with status 3" in said and other.ask("ping")["result"] == {}
    assert "session has ended" in dying.ask("ping")["error"]["message"]
    assert received(reach("free").call("echo", {"a": 1})) == {"a": 1}
    helper = int((tmp_path / "pid").read_text())
    eventually(lambda: not psutil.pid_exists(helper) or psutil.Process(helper).status() == "zombie")


def test_a_yes_for_one_server_is_none_for_another(service, reach):
    shop = reach("My_Shop")
    assert text(shop.call("echo")).startswith("pending")
    service.decide(service.open_requests()[0])
    shop.http.delete(shop.url, headers=shop.headers)
    assert text(reach("other").call("echo")).startswith("pending")
    service.decide(service.open_requests()[0], verdict="reject")
    assert received(reach("My_Shop").call("echo")) == {}


def test_a_tool_that_is_always_denied_is_not_listed(reach):
    listed = {name: reach(name).ask("tools/list")["result"]["tools"] for name in ("files", "other")}
    assert [[each["name"] for each in tools] for tools in listed.values()] == [
        ["book", "echo"],
        ["book", "move_file", "echo"],
    ]


def test_text_for_a_list_is_converted_and_shown_as_it_is_sent_with_the_receipt(service, reach):
    sent = {"people": "[1, 2]", "amount": "19.99", "note": "[3]", "room": '{"big": "true"}'}
    meant = {"people": [1, 2], "amount": 19.99, "note": "[3]", "room": {"big": True}}
    call = reach("files").start("book", sent | {"wait_for_previous": True})
    (request,) = service.open_requests()
    assert json.loads(json.dumps(request["args"], default=float)) == meant
    service.decide(request)
    got = json.loads(text(call.result()))
    assert got["arguments"] == meant
    assert got["_meta"] == {"handraise/receipt": service.read(request)["decision"]["receipt"]}
    assert "_meta" not in json.loads(text(reach("free").call("echo")))


def test_every_amount_in_cents_is_a_multiple_of_a_cent():
    tool = Tool({"inputSchema": BOOK | {"$schema": "http://json-schema.org/draft-07/schema#"}})
    for cents in range(1, 10_000):
        tool.read({"amount": cents / 100})
    with pytest.raises(ValueError, match="multipleOf"):
        tool.read({"amount": 19.991})


def test_a_call_that_does_not_fit_its_schema_is_on_record(service, reach):
    assert "people must satisfy" in text(reach("free").call("book", {"people": "Ann and Bob"}))
    store, keyring = service.commands.store, service.commands.setup.keyring
    (event,) = eventually(lambda: [e for e in recorded_events(store, keyring) if "people must" in str(e)])
    assert (event.type, event.agent, event.detail["action"]) == ("refused", "order-bot", "mcp.free.book")
    assert "Ann" not in str(event)


def beyond_limits():
    for value, limit in [
        (rb'"\ud83d"', "half of a character"),
        (b"[" * 900 + b"]" * 900, "32 deep"),
        (b"[" * 9000 + b"]" * 9000, "32 deep"),
        (b'"' + b"x" * 300_000 + b'"', "256 KB"),
        (b'"' + b"x" * (65 << 20) + b'"', "64 MB"),
    ]:
        params = b'"params":{"name":"echo","arguments":{"id":8,"a":%s}}' % value
        yield b'{"method":"tools/call",%s,"jsonrpc":"2.0","id":7}' % params, limit
        if len(value) < 1000:
            yield b'{"jsonrpc": "2.0", "id": 7, "method": "tools/call", %s}' % params, limit


def test_what_is_beyond_a_limit_is_refused_under_its_own_id(service, reach, tmp_path):
    (tmp_path / "servers.json").write_bytes(
        b'\xef\xbb\xbf// mine\r\n{"servers": {"free": %s}}' % json.dumps(entry(ECHO)).encode()
    )
    remote = reach("free")
    with Wire([*GATEWAY, "free", "--config", tmp_path / "servers.json"], environment(service)) as wire:
        for line, limit in beyond_limits():
            wire.write(line)
            assert limit in str(wire.reply(7))
            answer = remote.http.post(remote.url, content=line, headers=remote.headers).text
            assert limit in answer and '"id":7' in answer
        assert received(wire.call("echo", {"a": 1})) == {"a": 1}


def test_a_server_may_be_called_login(service):
    with Wire([*GATEWAY, "login", "--", *ECHO], environment(service)) as wire:
        assert wire.reply(wire.send("tools/list"))["result"]["tools"]
    done = subprocess.run([*GATEWAY, "wrap", "--url", "nowhere"], capture_output=True, text=True)
    assert "must look like https://HOST/mcp" in done.stderr


@pytest.mark.parametrize(
    ("wrong", "advice"),
    [
        ("npx", "must be an object"),
        ({}, "Name one server"),
        ({"command": "true", "args": "-y"}, r"\$.args"),
        ({"command": "true", "Previews": "sql"}, "did you mean 'preview'"),
        ({"command": "true", "preview": "playwrite"}, "did you mean 'playwright'"),
        (
            {"command": "true", "preview": {"a": {"tool": "b", "arguments": {"q": "id = {id}"}}}},
            "whole value",
        ),
        ({"command": "true", "receipt": "header"}, '"meta"'),
        ({"url": "http://127.0.0.1:1", "oauth": {"grant_type": "client_credentials"}}, "issuer"),
        ({"url": "http://127.0.0.1:1", "headers": {"A": "b\r\nC: d"}}, "NAME: VALUE"),
    ],
)
def test_a_wrong_entry_says_the_fix(wrong, advice):
    with pytest.raises(ValueError, match=advice):
        servers.server_of(servers.Settings("a"), servers.read_entry(wrong))
