"""Redis over TLS, a real Sentinel fail-over, and a rolling restart of two real `serve` processes."""

import asyncio
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import redis
import trustme

from handraise import Client
from handraise.bot.audit import verify_store
from handraise.store.redis import keys
from handraise.store.redis.connection import connect, from_url
from tests.fakes.waiting import eventually
from tests.redis_server import RedisServer
from tests.servers import Replicated, free_ports

APPROVE = {"verdict": "approve", "revision": 1}


def test_redis_over_tls(world, tmp_path):
    authority, (port,) = trustme.CA(), free_ports(1)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        pem := tmp_path / "redis.pem"
    )
    options = f"--tls-port {port} --tls-auth-clients no".split()
    server = RedisServer(tmp_path / "tls", options=[*options, "--tls-cert-file", pem, "--tls-key-file", pem])
    try:
        with pytest.raises(redis.ConnectionError, match="certificate verify failed"):
            connect(f"rediss://127.0.0.1:{port}").ping()
        world.start(redis=f"rediss://127.0.0.1:{port}/2?ssl_ca_certs={tmp_path}/ca.pem")
        assert world.decide(world.submit()).status_code == 200
        assert "db2" in server.client().info("keyspace")
        world.stop()
    finally:
        server.kill()


def test_a_sentinel_url():
    pool = from_url(
        "rediss+sentinel://bot:p%40ss@a:1,[::1]/main/3?ssl_ca_certs=/ca&sentinel_password=x"
    ).connection_pool
    master, asked = pool.connection_kwargs, [each.connection_pool for each in pool.sentinel_manager.sentinels]
    assert (pool.service_name, master["username"], master["password"], master["db"]) == (
        "main",
        "bot",
        "p@ss",
        3,
    )
    for each, address in zip(asked, [("a", 1), ("::1", 26379)], strict=True):
        assert (each.connection_kwargs["host"], each.connection_kwargs["port"]) == address
        assert each.connection_kwargs["password"] == "x"
    for each in (pool, *asked):
        assert isinstance(each.make_connection(), redis.SSLConnection)
        assert each.connection_kwargs["ssl_ca_certs"] == "/ca"
    for bad in ("redis+sentinel://a:1", "redis+sentinel:///main", "redis+sentinel://a/m/x", "localhost:6379"):
        with pytest.raises(ValueError, match=r"URL"):
            from_url(bad)


@pytest.fixture
def replicated(world, tmp_path):
    made = Replicated(tmp_path, world.redis)
    try:
        made.wait()
        world.start(redis=made.url, redis_replicas=1)
        yield made
        world.stop()
    finally:
        made.close()


def decide(world, request, person="mei", **body):
    return world.call("POST", f"/v1/requests/{request['id']}/decision", person, APPROVE | body).status_code


def test_a_fail_over_under_load_loses_nothing_acknowledged(world, replicated):
    asked, decided, done = [], [], threading.Event()

    def work():
        while not done.wait(0.02):
            response = world.call("POST", "/v1/requests", body={"action": "refund", "title": "Refund?"})
            assert response.status_code in (201, 503)
            if response.status_code == 201:
                asked.append(request := response.json())
                if decide(world, request) == 200:
                    decided.append(request)

    for server in (replicated.master, *replicated.replicas):
        server.client().execute_command("ACL", "SETUSER", "other-bot", "on", ">password", "~*", "+@all")
    over_http = Client(world.url, "other-bot-token")
    over_redis = Client(replicated.url.replace("://", "://other-bot:password@"))
    with ThreadPoolExecutor(4) as pool, over_http, over_redis:
        blocked = [
            pool.submit(each.approve, "refund", "Refund?", timeout=120) for each in (over_http, over_redis)
        ]
        waiting = world.open_requests(2, agent="other-bot")
        workers = [pool.submit(work) for _ in range(2)]
        try:
            eventually(lambda: len(decided) > 20)
            replicated.master.kill()
            before = len(decided)
            eventually(lambda: len(decided) > before + 20, 90)
        finally:
            done.set()
        for request in waiting:
            eventually(lambda request=request: decide(world, request) in (200, 409))
        assert [each.result().by for each in blocked] == [["mei"], ["mei"]]
        assert [each.result() for each in workers] == [None, None]
    assert all(world.case(each) for each in asked)
    assert {world.case(each).status for each in decided} == {"approved"}
    report = verify_store(world.commands.store, world.commands.setup.keyring)
    assert (report.faults, report.requests_absent) == ([], 0)


def test_what_no_replica_has_is_told_to_nobody(world, replicated):
    """The worst case: the master takes a decision while it is cut off, and then dies with it."""
    request, body = world.submit(key="first"), {"action": "refund", "title": "Refund?", "key": "second"}
    path, master = f"/v1/requests/{request['id']}", replicated.master.client()
    with ThreadPoolExecutor(8) as pool:
        polling = pool.submit(world.call, "GET", path, params={"wait": 50})
        replicated.cut_off_replicas()
        first = [
            pool.submit(decide, world, request),
            pool.submit(world.call, "POST", "/v1/requests", body=body),
        ]
        eventually(lambda: master.zcard(keys.CLOSED) and master.exists(keys.call("order-bot", "second")))
        retries = [("GET", path), ("POST", f"{path}/claim"), ("POST", "/v1/requests", "order-bot", body)]
        answers = [polling, first[1], *(pool.submit(world.call, *each) for each in retries)]
        assert [first[0].result(), *(each.result().status_code for each in answers)] == [503] * 6
    assert "approved" not in str(master.xrange("handraise:replies:order-bot"))

    replicated.master.kill()
    eventually(lambda: decide(world, request, "omar", verdict="reject") in (200, 409), 90)
    assert eventually(lambda: world.read(request))["status"] == "rejected"


def test_a_master_that_may_be_deposed_does_not_say_that_something_is_missing(world, replicated):
    """Its successor may have it, and a 404 would end the agent's call for good."""
    path = "/v1/requests/req_" + "0" * 23
    calls = [("GET", path), ("POST", f"{path}/decision", "mei", APPROVE), ("GET", "/v1/tasks/new")]
    assert [world.call(*each).status_code for each in calls] == [404] * 3
    replicated.cut_off_replicas()
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda each: world.call(*each).status_code, calls)) == [503] * 3


class Balancer:
    """Hands each connection to the next bot that accepts it, as a load balancer does."""

    def __init__(self, ports):
        self._ports, self._turns = ports, itertools.count()
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(asyncio.start_server(self._join, "127.0.0.1"))
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()

    async def _join(self, reader, writer):
        async def copy(source, target):
            with suppress(OSError):
                while data := await source.read(65536):
                    target.write(data)
            target.close()

        first = next(self._turns) % len(self._ports)
        for port in self._ports[first:] + self._ports[:first]:
            with suppress(OSError):
                from_bot, to_bot = await asyncio.open_connection("127.0.0.1", port)
                await asyncio.gather(copy(reader, to_bot), copy(from_bot, writer))
                break
        writer.close()

    def close(self):
        async def finish():
            self._server.close()
            await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})

        asyncio.run_coroutine_threadsafe(finish(), self._loop).result(60)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


def test_a_rolling_restart_drops_no_waiter(world):
    world.write(secret_key="shared-secret-key-" * 2)
    ports = [world.port, *free_ports(1)]
    bots = [world.serve("--only", "api,timers", port=port) for port in ports]
    balancer = Balancer(ports)
    try:
        with ThreadPoolExecutor(21) as pool, Client(balancer.url, "order-bot-token") as client:
            calls = [pool.submit(client.approve, "refund", f"Refund {n}?", timeout=200) for n in range(20)]
            requests = world.open_requests(20)
            # A drain answers a long poll with things as they stand; it does not cut it off.
            held = pool.submit(world.call, "GET", f"/v1/requests/{requests[-1]['id']}", params={"wait": 55})
            assert decide(world, requests[0]) == 200
            eventually(lambda: sum(each.done() for each in calls) == 1)
            for process, port in zip(bots, ports, strict=True):
                process.terminate()
                assert process.wait(60) == 0
                world.serve("--only", "api,timers", port=port)
            assert held.result().json()["status"] == "pending"
            assert sum(each.done() for each in calls) == 1
            assert [decide(world, each) for each in requests[1:]] == [200] * 19
            assert sorted(each.result(60).request_id for each in calls) == sorted(
                each["id"] for each in requests
            )
            assert {each.result().status for each in calls} == {"approved"}
    finally:
        world.stop()
        balancer.close()
    assert verify_store(world.commands.store, world.commands.setup.keyring).requests == 20
