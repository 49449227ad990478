"""A full store, and input that is slow or floods."""

import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from handraise.bot.http import context
from handraise.store.blobs import files
from handraise.store.redis import keys
from handraise.util import exact_json
from tests.bot.api.test_api import ASK, picture


def test_redis_out_of_memory_is_a_503_that_changes_nothing_and_passes(world):
    world.start()
    request, redis = world.submit(), world.redis.client()
    redis.config_set("maxmemory", 1)
    for refusal in (world.call("POST", "/v1/requests", body=ASK), world.decide(request)):
        assert (refusal.status_code, refusal.headers["retry-after"]) == (503, "1")
        assert "out of memory" in refusal.json()["detail"]
    assert world.read(request)["status"] == "pending" and redis.zcard(keys.index("all")) == 1
    redis.config_set("maxmemory", 0)
    assert world.decide(request).status_code == 200


def test_a_full_disk_is_a_503_and_passes(world, monkeypatch):
    world.start()
    with monkeypatch.context() as patch:
        # The kernel's own ENOSPC, at the point where a full disk would give it.
        patch.setattr(files.os, "fsync", lambda _: Path("/dev/full").write_bytes(b"x"))
        refusal = world.call("POST", "/v1/requests", body=ASK | {"screenshot": picture(), "key": "k"})
    assert refusal.status_code == 503 and "full" in refusal.json()["detail"]
    assert not [path for path in world.commands.setup.data_dir.rglob("screenshots/**/*") if path.is_file()]
    assert (
        world.call("POST", "/v1/requests", body=ASK | {"screenshot": picture(), "key": "k"}).status_code
        == 201
    )


def begin_upload(world, framing):
    connection = socket.create_connection(("127.0.0.1", world.port), timeout=30)
    head = (
        f"POST /v1/requests HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer other-bot-token\r\n{framing}\r\n\r\n"
    )
    connection.sendall(head.encode())
    return connection


def test_a_slow_or_endless_body_is_refused(world, monkeypatch):
    world.start()
    with begin_upload(world, "Content-Length: 9999999999") as huge:
        assert b" 413 " in huge.recv(100)
    with begin_upload(world, "Transfer-Encoding: chunked") as endless:
        for _ in range(16):
            endless.sendall(b"100000\r\n" + bytes(0x100000) + b"\r\n")
        assert b" 413 " in endless.recv(100)
    monkeypatch.setattr(context, "_BODY_SECONDS", 0.2)
    with begin_upload(world, "Content-Length: 100") as slow:
        assert b" 408 " in slow.recv(100)


def test_one_agents_flood_does_not_starve_another(world):
    world.start()
    stalled = [begin_upload(world, "Content-Length: 10000000") for _ in range(200)]
    try:
        with ThreadPoolExecutor() as pool:
            request = pool.submit(world.submit).result(timeout=20)
        assert world.decide(request).status_code == 200
    finally:
        for connection in stalled:
            connection.close()


def test_a_flood_of_bad_input_is_refused_under_a_memory_cap(world):
    world.write()
    (api,) = psutil.Process(world.serve("--only", "api").pid).children()
    cap = api.memory_info().data + 600 * 1024 * 1024
    api.rlimit(psutil.RLIMIT_DATA, (cap, cap))
    bodies = [
        exact_json.encode(ASK | {"screenshot": picture((20_000, 20_000), "1")}),
        exact_json.encode(ASK | {"reasoning": "x" * 14_000_000}),
        b'{"action": "a", "title": "t", "args": {"a": [' + b"[]," * 4_000_000 + b"[]]}}",
        b'{"action": "a", "title": "t", "args": {"a": ' + b"[" * 10_000_000,
    ]
    with ThreadPoolExecutor(24) as pool:
        flood = [pool.submit(world.call, "POST", "/v1/requests", "other-bot", each) for each in bodies * 8]
        assert world.decide(world.submit()).status_code == 200
        assert {each.result().status_code for each in flood} == {413}
    assert api.is_running() and api.status() != psutil.STATUS_ZOMBIE
