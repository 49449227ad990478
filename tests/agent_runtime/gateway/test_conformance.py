"""MCP's own conformance suite, run straight at a server and then through the gateway."""

import json
import socket
import socketserver
import subprocess
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import pytest

from tests.agent_runtime.gateway.running import fixture_on_http, listening
from tests.node import npm_program


@contextmanager
def with_a_token(url):
    """The suite cannot send a token, so this adds one to each request and changes nothing else."""

    def copy(source, sink, change):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(change(data))
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    class Forward(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as onward:
                threading.Thread(target=copy, args=(onward, self.request, bytes), daemon=True).start()
                line = b" HTTP/1.1\r\n"
                copy(
                    self.request,
                    onward,
                    lambda data: data.replace(line, line + b"Authorization: Bearer order-bot-token\r\n"),
                )

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Forward) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_address[1]}/mcp"
        server.shutdown()


@pytest.fixture(scope="module")
def urls(service, ledger):
    with (
        fixture_on_http(LEDGER=ledger.path) as direct,
        listening(service, "free", "--roots", "--url", direct) as gateway,
        with_a_token(gateway) as through,
    ):
        yield direct, through


def checks(url, version, folder):
    """Each check of each scenario, as (scenario, check) -> the worst that was found."""
    options = ["--url", url, "--requirements", version, "--output-dir", folder]
    subprocess.run([*npm_program("conformance", 22), "server", *options], capture_output=True)
    found = {}
    for path in folder.glob("*/checks.json"):
        for check in json.loads(path.read_text()):
            key = path.parent.name.partition("-20")[0], check["id"]
            if check["status"] != "INFO" and found.get(key, "SUCCESS") == "SUCCESS":
                found[key] = (
                    "SUCCESS"
                    if check["status"] == "SUCCESS"
                    else f"{check['status']}: {check.get('errorMessage')}"
                )
    return found


@pytest.mark.parametrize(("version", "at_least"), [("2025-11-25", 30), ("2026-07-28", 60)])
def test_the_gateway_passes_every_check_that_its_server_does(urls, tmp_path, version, at_least):
    direct, through = (checks(url, version, tmp_path / str(index)) for index, url in enumerate(urls))
    passed = [key for key, status in direct.items() if status == "SUCCESS"]
    print(f"{len(direct)} checks: {len(passed)} pass direct, {[*through.values()].count('SUCCESS')} through")
    assert len(passed) >= at_least
    assert {key: through.get(key) for key in passed if through.get(key) != "SUCCESS"} == {}
