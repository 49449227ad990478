"""A server on the web: it restarts, redirects, and wants OAuth."""

import json
import os
import secrets
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest

from tests.agent_runtime.gateway.running import (
    GATEWAY,
    Wire,
    environment,
    fixture_on_http,
    on_port,
    serving,
    text,
)
from tests.node import PACKAGES, node
from tests.redis_server import free_port

MACHINE = ("machine", "machine-secret-4f9a8b")


class Hosted(BaseHTTPRequestHandler):
    """It has sessions, lives at /mcp/, and asks the authorisation server about each token."""

    def answer(self, status, body=None, **headers):
        self.send_response(status)
        for name, value in {"content_type": "application/json", **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(b"" if body is None else json.dumps(body).encode())

    def do_GET(self):
        about = {
            "resource": self.server.url,
            "authorization_servers": [self.server.issuer],
            "scopes_supported": ["tools"],
        }
        self.answer(200, about) if self.path == "/about" else self.answer(405)

    def do_POST(self):
        server, message = self.server, json.loads(self.rfile.read(int(self.headers["content-length"])))
        token, method = self.headers.get("authorization", "").removeprefix("Bearer "), message.get("method")
        if self.path != "/mcp/":
            return self.answer(307, location=server.moved_to)
        if server.issuer and not self.is_good(token):
            return self.answer(401, www_authenticate=f'Bearer resource_metadata="{server.url[:-4]}/about"')
        if method == "initialize":
            server.sessions.add(session := secrets.token_hex(4))
            result = {"protocolVersion": "2025-11-25", "capabilities": {}}
            return self.answer(200, {"id": message["id"], "result": result}, mcp_session_id=session)
        if self.headers["mcp-session-id"] not in server.sessions:
            return self.answer(
                server.unknown,
                {"error": {"code": -32000, "message": "Bad Request: No valid session ID provided"}},
            )
        server.heard.append(method)
        if "id" not in message:
            return self.answer(202)
        if message["params"].get("name") == "hang_up":
            return server.sessions.clear()
        server.token, server.receipt = token, self.headers["handraise-receipt"]
        result = {"tools": [{"name": "whoami"}], "content": [{"type": "text", "text": f"You are {token}"}]}
        self.answer(200, {"jsonrpc": "2.0", "id": message["id"], "result": result})

    def is_good(self, token):
        if not token or token in self.server.expired:
            return False
        about = self.server.http.post(
            f"{self.server.issuer}/token/introspection", data={"token": token}, auth=MACHINE
        ).json()
        return about["active"] and about["aud"] == self.server.url

    def log_message(self, *line):
        pass


@pytest.fixture
def hosted():
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Hosted) as server,
        httpx.Client(trust_env=False) as server.http,
    ):
        server.url, server.moved_to = f"http://127.0.0.1:{server.server_port}/mcp", "/mcp/"
        server.issuer, server.sessions, server.expired, server.heard, server.unknown = (
            None,
            set(),
            set(),
            [],
            404,
        )
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def issuer():
    script = Path(__file__).with_name("authorisation.mjs")
    with on_port(lambda port: [node(22), script, PACKAGES, str(port)], os.environ) as url:
        yield url.removesuffix("/mcp")


def test_a_redirect_and_a_dropped_session_are_followed_and_no_call_is_sent_twice(service, hosted):
    with Wire([*GATEWAY, "free", "--url", hosted.url, "--receipt", "header"], environment(service)) as wire:
        wire.reply(wire.send("logging/setLevel", level="info"))
        assert "You are" in text(wire.call("whoami")) and hosted.receipt.startswith("hr_receipt_")
        for hosted.unknown in (404, 400):
            hosted.sessions.clear()
            hosted.heard.clear()
            assert all(
                "You are" in text(wire.reply(each)) for each in [wire.start("whoami") for _ in range(3)]
            )
            assert len(hosted.sessions) == 1 and hosted.heard.count("tools/call") == 3
            assert hosted.heard[:2] == ["notifications/initialized", "logging/setLevel"]
        hosted.heard.clear()
        assert "did not answer" in wire.call("hang_up")["error"]["message"]
        assert "You are" in text(wire.call("whoami")) and hosted.heard.count("tools/call") == 2


def test_a_redirect_to_another_origin_is_not_followed(service, hosted, tmp_path):
    hosted.moved_to = f"http://127.0.0.1:{free_port()}/mcp/"
    with serving(service, tmp_path, {"free": {"url": hosted.url}}) as reach:
        assert "another origin" in reach("free").hello.text


@pytest.mark.parametrize("variables", [{}, {"SSE": "1"}], ids=["streamable", "sse"])
def test_the_official_server_may_restart(service, ledger, variables):
    port = free_port()
    with fixture_on_http(port, LEDGER=ledger.path, **variables) as url:
        wire = Wire(
            [*GATEWAY, "free", "--url", url.replace("mcp", "sse") if variables else url], environment(service)
        )
        assert "Refunded" in text(wire.call("refund", {"order": "A1"}))
    with wire:
        assert "error" in wire.call("refund", {"order": "B2"})
        with fixture_on_http(port, LEDGER=ledger.path, **variables):
            assert "Refunded" in text(wire.call("refund", {"order": "C3"}))
    assert ledger.take() == ["A1 19.99", "C3 19.99"]


def test_one_sign_in_lasts_and_its_tokens_stay_with_the_gateway(service, hosted, issuer, tmp_path):
    hosted.issuer = issuer
    variables = environment(service, XDG_STATE_HOME=str(tmp_path), HOME=str(tmp_path))
    (tmp_path / "servers.json").write_text(
        json.dumps({"mcpServers": {"free": {"type": "http", "url": hosted.url}}})
    )
    command = [*GATEWAY, "free", "--config", "servers.json"]
    with Wire(command, variables, cwd=tmp_path) as early:
        assert "handraise gateway login free" in early.call("whoami")["error"]["message"]

    login = [*GATEWAY, "login", "free", "--no-browser"]
    with subprocess.Popen(login, env=variables, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as signing:
        link = [signing.stdout.readline() for _ in range(2)][1].strip()
        assert "close this page" in hosted.http.get(link, follow_redirects=True).text
        assert signing.wait(60) == 0
    (saved,) = tmp_path.rglob("*.oauth.json")
    assert (saved.stat().st_mode & 0o777, saved.parent.stat().st_mode & 0o777) == (0o600, 0o700)

    first = json.loads(saved.read_text())
    saved.write_text(json.dumps(first | {"renew_at": 0}))  # as a day later
    with Wire(command, variables, cwd=tmp_path) as one, Wire(command, variables, cwd=tmp_path) as two:
        assert text(one.call("whoami")) == "You are ••••" and hosted.token != first["tokens"]["access_token"]
        for _ in range(2):  # a refresh token that was used twice would end the whole grant
            hosted.expired.add(hosted.token)
            calls = [(wire, wire.start("whoami")) for wire in (one, two, one, two)]
            assert {text(wire.reply(call)) for wire, call in calls} == {"You are ••••"}
        assert hosted.heard.count("tools/call") == 9

        now = json.loads(saved.read_text())
        revocation = {"token": now["tokens"]["refresh_token"], "client_id": now["client"]["client_id"]}
        hosted.http.post(f"{issuer}/token/revocation", data=revocation).raise_for_status()
        assert "handraise gateway login free" in one.call("whoami")["error"]["message"]


def test_a_gateway_that_listens_signs_in_with_client_credentials(service, hosted, issuer, tmp_path):
    hosted.issuer = issuer
    oauth = {
        "grantType": "client_credentials",
        "clientId": "machine",
        "clientSecret": "${SECRET}",
        "issuer": issuer,
    }
    entries = {
        "free": {"url": hosted.url, "oauth": oauth},
        "astray": {"url": hosted.url, "oauth": oauth | {"issuer": hosted.url}},
        "wrong": {"url": hosted.url, "oauth": oauth | {"clientSecret": "not-the-secret"}},
    }
    with serving(service, tmp_path, entries, SECRET=MACHINE[1]) as reach:
        assert (
            "could not sign in to wrong" in (said := reach("wrong").hello.text)
            and "not-the-secret" not in said
        )
        assert "and not the issuer" in reach("astray").hello.text
        client = reach("free")
        for _ in range(2):
            assert text(client.call("whoami")) == "You are ••••"
            hosted.expired.add(hosted.token)
    assert len(hosted.expired) == 2
